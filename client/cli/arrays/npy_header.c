/* The start of a .npy file: a magic string, a version, a length, and a Python dictionary. */

#include "client/cli/arrays/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/cli/support/element.h"

#define MAGIC "\x93NUMPY"
#define SAVE_AGAIN "save one array with numpy.save"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    MAX_HEADER = UINT16_MAX, /* Only records with many fields need more. */
    WORD_SIZE = 32,
    ALIGNMENT = 64
};

static bool refuse(error_info *error, const char *what) {
    return FAIL(error, CODE_INVALID_ARGUMENT, "it %s", what);
}

static bool refuse_foreign(const unsigned char *start, size_t size, error_info *error) {
    static const struct {
        const char *start;
        const char *what;
    } formats[] = {
        {"PK", "is a zip archive, such as an .npz or a PyTorch file; " SAVE_AGAIN},
        {"\x80", "is a Python pickle, which aneb never loads; " SAVE_AGAIN},
        {"\x1f\x8b", "is compressed with gzip; unpack it first"},
        {"version ", "is a Git LFS pointer; run `git lfs pull`"},
    };
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        size_t length = strlen(formats[i].start);
        if (size >= length && memcmp(start, formats[i].start, length) == 0)
            return refuse(error, formats[i].what);
    }
    return refuse(error, size ? "is not a .npy file; " SAVE_AGAIN : "is empty; " SAVE_AGAIN);
}

static bool refuse_cut_header(error_info *error) {
    return refuse(error, "is cut short within its header; save or copy it again");
}

static bool read_text(FILE *file, char text[MAX_HEADER + 1], error_info *error) {
    unsigned char start[MAGIC_SIZE + 2];
    size_t size = fread(start, 1, sizeof start, file);
    if (ferror(file))
        return FAIL_SYSTEM(error, "it cannot be read");
    if (size == 0 || memcmp(start, MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return refuse_foreign(start, size, error);
    if (size < sizeof start)
        return refuse_cut_header(error);
    int version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return FAIL(error, CODE_UNSUPPORTED, "it has .npy version %d; aneb reads 1 to 3", version);
    uint32_t length = 0;
    if (fread(&length, version == 1 ? 2 : 4, 1, file) != 1)
        return refuse_cut_header(error);
    if (length > MAX_HEADER)
        return refuse(error, "has too long a header for an array of numbers; " SAVE_AGAIN);
    if (fread(text, 1, length, file) != length)
        return refuse_cut_header(error);
    text[length] = '\0';
    return true;
}

static void skip_space(const char **at) {
    *at += strspn(*at, " \t\r\n");
}

static bool accept(const char **at, const char *word) {
    skip_space(at);
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

/* string = "'" text "'" | '"' text '"' */
static bool parse_string(const char **at, char out[WORD_SIZE]) {
    if (!accept(at, "'") && !accept(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || end - *at >= WORD_SIZE)
        return false;
    snprintf(out, WORD_SIZE, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static bool has_known_size(const npy_header *header) {
    bool is_complex = header->kind == 'c';
    size_t size = is_complex ? header->size / 2 : header->size;
    if (header->kind == 'b')
        return size == 1;
    if (header->kind == 'i' || header->kind == 'u')
        return size == 1 || size == 2 || size == 4 || size == 8;
    bool is_float = size == 2 || size == 4 || size == 8 || size == sizeof(long double);
    return (header->kind == 'f' || is_complex) && is_float && header->size % 2 == 0;
}

/* descr = string, such as '<f4' */
static bool parse_descr(const char **at, npy_header *header, error_info *error) {
    char descr[WORD_SIZE];
    if (accept(at, "["))
        return refuse(error, "holds records, not numbers; save one field with numpy.save");
    if (!parse_string(at, descr) || !descr[0])
        return false;
    const char *type = descr + (strchr("<>|=", descr[0]) != NULL);
    header->big_endian = descr[0] == '>';
    header->kind = type[0];
    header->size = type[0] ? strtoul(type + 1, NULL, 10) : 0;
    if (header->kind == 'O')
        return refuse(error, "holds pickled Python objects, which aneb never loads; convert them "
                             "with astype() before saving");
    return has_known_size(header) ||
           FAIL(error, CODE_INVALID_ARGUMENT,
                "it holds dtype '%s', not numbers that aneb reads; convert it with astype()",
                descr);
}

/* shape = "(" [ size { "," size } [ "," ] ] ")". Python 2 wrote sizes as 3L. */
static bool parse_shape(const char **at, npy_header *header, error_info *error) {
    if (!accept(at, "("))
        return false;
    header->rank = 0;
    while (!accept(at, ")")) {
        if (!isdigit((unsigned char)**at))
            return false;
        if (header->rank == TENSOR_MAX_RANK)
            return FAIL(error, CODE_INVALID_ARGUMENT, "it has over %d axes", TENSOR_MAX_RANK);
        char *end;
        header->shape[header->rank++] = strtoull(*at, &end, 10);
        *at = end + (*end == 'L');
        if (!accept(at, ","))
            return accept(at, ")");
    }
    return true;
}

enum {
    SEEN_DESCR = 1,
    SEEN_SHAPE = 2,
    SEEN_ORDER = 4,
    SEEN_ALL = 7
};

/* entry = string ":" value. Returns which one it was, or 0. */
static int parse_entry(const char **at, npy_header *header, error_info *error) {
    char key[WORD_SIZE];
    if (!parse_string(at, key) || !accept(at, ":"))
        return 0;
    if (strcmp(key, "descr") == 0)
        return parse_descr(at, header, error) ? SEEN_DESCR : 0;
    if (strcmp(key, "shape") == 0)
        return parse_shape(at, header, error) ? SEEN_SHAPE : 0;
    if (strcmp(key, "fortran_order") != 0)
        return 0;
    header->fortran_order = accept(at, "True");
    return header->fortran_order || accept(at, "False") ? SEEN_ORDER : 0;
}

/* header = "{" { entry [ "," ] } "}" */
static bool parse_header(const char *at, npy_header *header, error_info *error) {
    refuse(error, "has a damaged header; save it again"); /* Unless a rule knows better. */
    if (!accept(&at, "{"))
        return false;
    int seen = 0;
    while (!accept(&at, "}")) {
        int entry = parse_entry(&at, header, error);
        if (!entry)
            return false;
        seen |= entry;
        accept(&at, ",");
    }
    return seen == SEEN_ALL;
}

static bool count_elements(npy_header *header, error_info *error) {
    header->count = 1;
    for (size_t axis = 0; axis < header->rank; axis++) {
        if (__builtin_mul_overflow(header->count, header->shape[axis], &header->count) ||
            header->count > INT64_MAX / header->size)
            return refuse(error, "has a damaged header: its shape is impossibly large");
    }
    return true;
}

/* Where the size is known, a cut file is found now rather than after a long compile. */
static bool check_length(FILE *file, const npy_header *header, error_info *error) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    uint64_t present = (uint64_t)(status.st_size - ftello(file));
    uint64_t needed = header->count * header->size;
    return present >= needed ||
           FAIL(error, CODE_INVALID_ARGUMENT,
                "it is cut short: %" PRIu64 " of %" PRIu64 " bytes of data; save or copy it again",
                present, needed);
}

bool npy_read_header(FILE *file, npy_header *header, error_info *error) {
    char text[MAX_HEADER + 1];
    *header = (npy_header){0};
    return read_text(file, text, error) && parse_header(text, header, error) &&
           count_elements(header, error) && check_length(file, header, error);
}

void npy_write(FILE *file, const tensor_layout *layout, const void *data) {
    char text[2 * TENSOR_TEXT_SIZE];
    size_t size = dtype_size(layout->dtype);
    int used = sprintf(text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                       size == 1 ? '|' : '<', dtype_kind(layout->dtype), size);
    for (size_t axis = 0; axis < layout->rank; axis++)
        used += sprintf(text + used, "%s%" PRIu64, axis ? ", " : "", layout->shape[axis]);
    used += sprintf(text + used, "%s), }", layout->rank == 1 ? "," : "");
    int preamble = MAGIC_SIZE + 4;
    int length = (preamble + used + ALIGNMENT) / ALIGNMENT * ALIGNMENT - preamble;
    fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, length & 0xff, length >> 8, length - 1, text);
    fwrite(data, 1, tensor_extent(layout), file);
}
