/* What hpinfo's files share. Running out of memory ends the program. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>

#include <hugepin.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_YES, EXIT_NO, EXIT_TROUBLE };

struct machine {
	struct hugepin_system *system;
	struct hugepin_system_info info;
	const char *sysroot; /* NULL for this machine */
};

/* What --check and --probe are asked for. */
struct request {
	uint64_t bytes;
	uint64_t page_size; /* 0: whichever serves */
	int node;
	const char *mount; /* NULL: any, or none */
	bool unpinned;
};

/* format.c. Strings that are returned belong to the caller. */

struct size_text {
	char text[24];
};

/* "2M", "1022M", or rounded down, "12.3G". */
struct size_text human(uint64_t bytes);

void *need_memory(void *allocated);
char *format(const char *template, ...) __attribute__((format(printf, 1, 2)));

/* @word as one word of a shell command, in printable ASCII. */
char *shell_word(const char *word);

/* @text exactly, unless it is not UTF-8. NULL is null. */
json_t *json_text(const char *text);

/* HUGEPIN_UNLIMITED is null. */
json_t *json_count(uint64_t count);

/* Prints and frees @document. */
void print_json(json_t *document);

/* Both write to stderr, harmlessly for a terminal, and lead to EXIT_TROUBLE. */
void complain(const char *template, ...) __attribute__((format(printf, 1, 2)));
#define die(...) (complain(__VA_ARGS__), exit(EXIT_TROUBLE))
bool has_complained(void);

/* Flushes the output. Returns @status, or EXIT_TROUBLE after any complaint. */
int exit_status(int status);

/* limits.c */

struct limit {
	const char *name;
	uint64_t room; /* the bytes that it leaves */
	char *description;
	char *command; /* makes room for the request; NULL if no command can */
};

struct verdict {
	uint64_t page_size;
	uint64_t bytes; /* the request's, in whole pages */
	uint64_t on_demand; /* how many of them the kernel has yet to make */
	struct limit *limits; /* at least one, the tightest first */
	size_t count;
};

void verdict_reach(const struct machine *machine, const struct request *request,
		   struct verdict *verdict);
void verdict_free(struct verdict *verdict);

static inline bool verdict_is_yes(const struct verdict *verdict)
{
	return verdict->limits[0].room >= verdict->bytes;
}

/* How many of the pool's reserved pages are kept for @mount by its min_size=. */
uint64_t set_aside_pages(const struct hugepin_mount *mount,
			 const struct hugepin_pages *pool);

/* Leaves out the limits that are not set. */
void for_each_cgroup_limit(const struct machine *machine, uint64_t page_size,
			   void (*visit)(const struct hugepin_cgroup_limit *limit,
					 uint64_t page_size, void *context),
			   void *context);

/* commands.c. Each returns a command for the user to run, which the caller frees. */

char *write_command(const struct machine *machine, uint64_t value, const char *directory,
		    const char *file);
char *pool_command(const struct machine *machine, uint64_t page_size, int node,
		   uint64_t total);
char *cpuset_command(const struct machine *machine);
char *mount_command(const struct machine *machine, const struct hugepin_mount *mount,
		    const struct verdict *verdict);
char *memlock_command(const struct machine *machine, uint64_t bytes);

/* check.c and probe.c add their result to @document, or print it if that is NULL. */
void report_check(const struct request *request, const struct verdict *verdict,
		  json_t *document);
void report_advice(const struct machine *machine, json_t *document);
bool probe(const struct request *request, const struct verdict *verdict,
	   json_t *document);

/* device.c */

struct device {
	const char *name;
	int node; /* -1 if it has none */
	bool queried;
	const char *error; /* why the query failed, or NULL */
	uint64_t max_regions, max_region_size;
};

void for_each_device(const struct machine *machine,
		     void (*visit)(const struct device *device, void *context),
		     void *context);

/* What pins memory here: the first RDMA device that opens, or else io_uring. */
struct pinner {
	struct hugepin_backend backend;
	struct ibv_pd *domain; /* NULL for io_uring */
	const char *name;
};

/* Returns 0, or -errno with hugepin_last_error() set. */
int pinner_open(struct pinner *pinner);
void pinner_close(struct pinner *pinner);
