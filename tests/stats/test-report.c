/* Report files and baselines, each test in a directory of its own. */
#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/harness.h"
#include "tools/stats/baseline.h"
#include "tools/stats/file.h"
#include "tools/stats/report.h"

static char directory[] = "/tmp/hugepin-report-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int type,
			struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void remove_directory(void)
{
	nftw(directory, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

static void enter_directory(void)
{
	ck_assert_ptr_nonnull(mkdtemp(directory));
	ck_assert_int_eq(chdir(directory), 0);
	ck_assert_int_eq(atexit(remove_directory), 0);
}

static size_t count_files(void)
{
	glob_t found;
	size_t count;

	ck_assert_int_eq(glob("*", GLOB_PERIOD, NULL, &found), 0);
	count = found.gl_pathc - 2;
	globfree(&found);
	return count;
}

static const char *contents(const char *path)
{
	static char text[256];
	FILE *file = fopen(path, "re");

	ck_assert_ptr_nonnull(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	ck_assert_int_eq(fclose(file), 0);
	return text;
}

static int render_text(FILE *out, const void *text)
{
	(void)fputs(text, out);
	return 0;
}

static void write_text(const char *path, const char *text)
{
	ck_assert_int_eq(file_write_whole(path, render_text, text), 0);
}

TEST(csv_keeps_text_as_text)
{
	json_t *rows =
		json_pack("[{ss si so} {ss sf ss}]", "name", "a,\"b\"", "n", -1, "t",
			  report_number(NAN), "name", "=1+1", "t", 0.5, "new", "x");

	enter_directory();
	ck_assert_int_eq(report_write_csv("out", rows), 0);
	ck_assert_str_eq(contents("out"), "name,n,t,new\n"
					  "\"a,\"\"b\"\"\",-1,n/a,\n"
					  "\"'=1+1\",,0.5,x\n");
	json_decref(rows);
}
END_TEST

TEST(controls_and_broken_utf8_are_spelled_out)
{
	json_t *text = report_text("n\xc3\xa9\033[2J\xc2\x9b\xff\n\xe2\x82");

	ck_assert_str_eq(json_string_value(text),
			 "n\xc3\xa9\\x1b[2J\\xc2\\x9b\\xff\\x0a\\xe2\\x82");
	json_decref(text);
}
END_TEST

TEST(failed_write_leaves_the_old_file)
{
	static char large[1 << 20];
	struct rlimit limit = { sizeof(large) / 2, sizeof(large) / 2 };

	enter_directory();
	write_text("out", "old");
	memset(large, 'x', sizeof(large) - 1);
	ck_assert(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
	ck_assert_int_lt(file_write_whole("out", render_text, large), 0);
	ck_assert_str_eq(contents("out"), "old");
	ck_assert_uint_eq(count_files(), 1);
}
END_TEST

TEST(link_and_permissions_survive_a_write)
{
	struct stat status;

	enter_directory();
	write_text("real", "old");
	ck_assert_int_eq(chmod("real", 0640), 0);
	ck_assert_int_eq(symlink("real", "link"), 0);
	write_text("link", "new");
	ck_assert_str_eq(contents("real"), "new");
	ck_assert_int_eq(stat("real", &status), 0);
	ck_assert_uint_eq(status.st_mode & ACCESSPERMS, 0640);
}
END_TEST

TEST(checking_a_path_creates_nothing)
{
	enter_directory();
	ck_assert_int_eq(file_check_writable("out"), 0);
	ck_assert_int_eq(file_check_writable("missing/out"), -ENOENT);
	ck_assert_int_eq(file_check_writable(""), -ENOENT);
	ck_assert_int_eq(file_check_writable("."), -EISDIR);
	ck_assert_uint_eq(count_files(), 0);
}
END_TEST

TEST(saved_baseline_is_compared_by_name)
{
	const double before[] = { 10, 11, 12 }, after[] = { 30, 33, 36 };
	json_t *saved = baseline_new(), *loaded;
	struct stats_change change;

	enter_directory();
	ck_assert_int_eq(baseline_add(saved, "hit", before, 3), 0);
	ck_assert_int_eq(report_write_json("base", saved), 0);
	ck_assert_int_eq(baseline_load("base", &loaded), 0);
	ck_assert_int_eq(baseline_compare(loaded, "hit", after, 3, &change), 0);
	ck_assert_double_eq(change.ratio.value, 3);
	ck_assert_int_eq(change.verdict, STATS_SLOWER);
	ck_assert_int_eq(baseline_compare(loaded, "miss", after, 3, &change), -ENOENT);
	json_decref(saved);
	json_decref(loaded);
}
END_TEST

TEST(only_a_baseline_loads)
{
	const char *const others[] = { "", "[]", "{\"baseline\": {\"a\": [1,",
				       "{\"baseline\": {\"a\": [\"1\"]}}" };
	json_t *loaded;

	enter_directory();
	ck_assert_int_eq(baseline_load("base", &loaded), -ENOENT);
	for (size_t i = 0; i < 4; i++) {
		write_text("base", others[i]);
		ck_assert_int_eq(baseline_load("base", &loaded), -EBADMSG);
	}
	write_text("base", "\xef\xbb\xbf{\"baseline\":\r\n{\"a\": [1]}}\r\n\r\n");
	ck_assert_int_eq(baseline_load("base", &loaded), 0);
	json_decref(loaded);
}
END_TEST
