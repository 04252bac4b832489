#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/sources/source.h"
#include "tests/unit/library/folder.h"
#include "tests/unit/library/suites.h"

#define MANIFEST_FOR(path)                                                                         \
    "{\"rootModelIdentifier\": \"B\", \"itemInfoEntries\": {\"A\": {\"path\": \"x/weights\"},\r\n" \
    "\"B\": {\"path\": \"" path "\"}}}"

static void expect_content(const aneb_source *source, const char *path, const char *text) {
    source_file file;
    error_info error;
    uint8_t buffer[64];
    ck_assert_msg(source_file_open(source, path, &file, &error), "%s", error.message);
    ck_assert_uint_eq(file.size, strlen(text));
    ck_assert_mem_eq(source_file_read(&file, 0, file.size, buffer, &error), text, file.size);
    source_file_close(&file);
}

START_TEST(a_package_is_found_through_its_manifest) {
    folder_write("p.mlpackage/Manifest.json", "\xEF\xBB\xBF" MANIFEST_FOR("x/other.mlmodel"));
    folder_write("p.mlpackage/Data/x/other.mlmodel", "main");
    folder_write("p.mlpackage/Data/x/weights/weight.bin", "weights");
    aneb_source *source = NULL;
    assert_ok(aneb_source_open("p.mlpackage/", &source));
    ck_assert_str_eq(source->location.name, "p.mlpackage");
    ck_assert_str_eq(source_main_file(source), "model.mlmodel");
    expect_content(source, "model.mlmodel", "main");
    expect_content(source, "weights/weight.bin", "weights");
    aneb_source_free(source);
}

/* As in a Hugging Face snapshot. */
START_TEST(links_are_followed_and_siblings_lie_beside_the_link) {
    folder_write("blobs/1", "main");
    folder_write("blobs/2", "weights");
    ck_assert_int_eq(mkdir("snapshot", S_IRWXU), 0);
    ck_assert_int_eq(symlink("../blobs/1", "snapshot/model.mil"), 0);
    ck_assert_int_eq(symlink("../blobs/2", "snapshot/w.bin"), 0);
    aneb_source *source = NULL;
    assert_ok(aneb_source_open(_i ? "snapshot" : "snapshot/model.mil", &source));
    ck_assert_int_eq(chdir("blobs"), 0);
    ck_assert_str_eq(source->location.name, "snapshot");
    expect_content(source, "model.mil", "main");
    expect_content(source, "w.bin", "weights");
    aneb_source_free(source);
}

START_TEST(a_file_wins_over_an_id_of_the_same_spelling) {
    aneb_source *source = NULL;
    assert_ok(aneb_source_open("deadbeef", &source));
    ck_assert_str_eq(source->program_id, "deadbeef");
    aneb_source_free(source);
    folder_write("deadbeef", "main");
    assert_ok(aneb_source_open("deadbeef", &source));
    expect_content(source, "model.mil", "main");
    aneb_source_free(source);
}

static const struct {
    const char *model;
    const char *file;
    const char *content;
    aneb_status status;
    const char *message;
} non_models[] = {
    {"typo.mil", "m.mil", "", ANEB_NOT_FOUND, "typo.mil: no such file"},
    {"beef", "m.mil", "", ANEB_NOT_FOUND, "beef: no such file"},
    {"m.zip", "m.zip", "PK\x03\x04", ANEB_INVALID_MODEL, "unzip"},
    {"m.onnx", "m.onnx", "\x08\x07", ANEB_INVALID_MODEL, "coremltools"},
    {"m", "m/model.espresso.net", "", ANEB_UNSUPPORTED, "legacy"},
    {"m", "m/model0/model.mil", "", ANEB_UNSUPPORTED, "pipeline"},
    {"m", "m/notes.txt", "", ANEB_INVALID_MODEL, "neither"},
    {"m", "m/Manifest.json", "{\n!", ANEB_INVALID_MODEL, "m/Manifest.json:2:1"},
    {"m", "m/Manifest.json", "[]", ANEB_INVALID_MODEL, "no root model"},
    {"m", "m/Manifest.json", MANIFEST_FOR("../../x"), ANEB_INVALID_MODEL, "no root model"},
    {"m", "m/Manifest.json", "version https://git-lfs.github.com", ANEB_INVALID_MODEL, "lfs pull"},
};

START_TEST(what_is_no_model_is_told_apart) {
    folder_write(non_models[_i].file, non_models[_i].content);
    aneb_source *source = NULL;
    assert_fails(aneb_source_open(non_models[_i].model, &source), non_models[_i].status,
                 non_models[_i].message);
}

START_TEST(files_in_memory_go_by_name) {
    aneb_source *source = NULL;
    assert_ok(aneb_source_from_memory(ANEB_FORMAT_MIL, "main and more", 4, NULL, &source));
    assert_ok(aneb_source_add_file(source, "@model_path/a.bin", "a", 1));
    assert_ok(aneb_source_add_file(source, "b.bin", "b", 1));
    assert_fails(aneb_source_add_file(source, "a.bin", "c", 1), ANEB_INVALID_ARGUMENT, "already");
    expect_content(source, "model.mil", "main");
    expect_content(source, "a.bin", "a");
    expect_content(source, "b.bin", "b");
    folder_write("c.bin", "on disk");
    source_file file;
    error_info error;
    ck_assert(!source_file_open(source, "c.bin", &file, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "@model_path/c.bin"));
    aneb_source_free(source);
}

void add_source_tests(TCase *tests) {
    tcase_add_test(tests, a_package_is_found_through_its_manifest);
    tcase_add_loop_test(tests, links_are_followed_and_siblings_lie_beside_the_link, 0, 2);
    tcase_add_test(tests, a_file_wins_over_an_id_of_the_same_spelling);
    tcase_add_loop_test(tests, what_is_no_model_is_told_apart, 0,
                        sizeof non_models / sizeof *non_models);
    tcase_add_test(tests, files_in_memory_go_by_name);
}
