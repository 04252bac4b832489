#include "client/cli/pictures/formats.h"

enum {
    FIRST_BYTE_OF_PNG = 0x89,
    FIRST_BYTE_OF_JPEG = 0xff,
    TAG_OF_ORIENTATION = 0x112,
    PLACE_OF_DIRECTORY = 4, /* In the TIFF header. */
    ENTRY_BYTES = 12,
    PLACE_OF_VALUE = 8 /* In an entry. */
};

picture_reader *picture_reader_for(FILE *file) {
    int first = ungetc(getc(file), file);
    return first == FIRST_BYTE_OF_PNG ? read_png : first == FIRST_BYTE_OF_JPEG ? read_jpeg : NULL;
}

/* 0 past the end. The data starts with "MM" if it is big-endian. */
static uint32_t number_at(const uint8_t *bytes, size_t size, uint64_t place, size_t length) {
    uint32_t number = 0;
    for (size_t i = 0; place + length <= size && i < length; i++)
        number = number << 8 | bytes[place + (bytes[0] == 'M' ? i : length - 1 - i)];
    return number;
}

int exif_orientation(const uint8_t *bytes, size_t size) {
    uint64_t directory = number_at(bytes, size, PLACE_OF_DIRECTORY, sizeof(uint32_t));
    uint32_t count = number_at(bytes, size, directory, sizeof(uint16_t));
    for (uint64_t i = 0; i < count; i++) {
        uint64_t entry = directory + sizeof(uint16_t) + i * ENTRY_BYTES;
        if (number_at(bytes, size, entry, sizeof(uint16_t)) == TAG_OF_ORIENTATION)
            return (int)number_at(bytes, size, entry + PLACE_OF_VALUE, sizeof(uint16_t));
    }
    return 0;
}
