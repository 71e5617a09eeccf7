/* The process's mappings: one at a time by PROCMAP_QUERY, or from the text in /proc. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "rcache/watch/internal.h"

/* Not /proc/self, which is empty once the main thread has exited. */
#define MAPS "/proc/thread-self/maps"
#define SMAPS "/proc/thread-self/smaps"
#define ANONYMOUS_HUGETLB "/anon_hugepage (deleted)"
#define PAGE_SIZE_FIELD "KernelPageSize:"

/* The layout of Linux 6.11's struct procmap_query, which older headers lack. */
struct query {
	uint64_t size, flags, address;
	uint64_t start, end, permissions, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};

#define QUERY _IOWR('f', 17, struct query)

enum { QUERY_READABLE = 1, QUERY_SHARED = 8 };

static bool is_anonymous_hugetlb(int fd, uintptr_t address)
{
	char name[sizeof(ANONYMOUS_HUGETLB)] = "";
	struct query query = { .size = sizeof(query),
			       .address = address,
			       .name_size = sizeof(name),
			       .name = (uintptr_t)name };

	return ioctl(fd, QUERY, &query) == 0 && strcmp(name, ANONYMOUS_HUGETLB) == 0;
}

static int ask_kernel(int fd, uintptr_t address, struct hp_mapping *mapping)
{
	struct query query = { .size = sizeof(query), .address = address };

	if (ioctl(fd, QUERY, &query) < 0)
		return -errno;
	*mapping = (struct hp_mapping){
		.range = { (uintptr_t)query.start, (uintptr_t)(query.end - 1) },
		.device = makedev(query.major, query.minor),
		.inode = query.inode,
		.page_size = (size_t)query.page_size,
		.readable = query.permissions & QUERY_READABLE,
		.shared = query.permissions & QUERY_SHARED,
	};
	mapping->anonymous = (!mapping->device && !mapping->inode) ||
			     (mapping->page_size > (size_t)getpagesize() &&
			      is_anonymous_hugetlb(fd, address));
	return 0;
}

int hp_mappings_open_query(void)
{
	int fd = open(MAPS, O_RDONLY | O_CLOEXEC);
	struct hp_mapping mapping;

	if (fd < 0 || ask_kernel(fd, (uintptr_t)&mapping, &mapping) == 0)
		return fd;
	close(fd);
	return -1;
}

/* "start-end rwxp offset major:minor inode name" */
static bool parse_line(char *line, struct hp_mapping *mapping)
{
	unsigned major, minor;
	char *rest;

	*mapping = (struct hp_mapping){ .range.first = strtoul(line, &rest, 16) };
	if (*rest != '-')
		return false;
	mapping->range.last = strtoul(rest + 1, &rest, 16) - 1;
	if (strnlen(rest, 6) < 6)
		return false;
	mapping->readable = rest[1] == 'r';
	mapping->shared = rest[4] == 's';
	(void)strtoull(rest + 5, &rest, 16);
	major = (unsigned)strtoul(rest, &rest, 16);
	if (*rest != ':')
		return false;
	minor = (unsigned)strtoul(rest + 1, &rest, 16);
	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(rest, &rest, 10);
	mapping->anonymous = (!mapping->device && !mapping->inode) ||
			     strcmp(rest + strspn(rest, " "), ANONYMOUS_HUGETLB) == 0;
	return true;
}

/* The monitor reads too, so there is no stdio: it allocates and locks. */
struct lines {
	long fd;
	size_t next, filled;
	char buffer[1024]; /* the kernel writes out as many lines as are asked for */
};

/* Copies as much of the next line as fits. Returns false at the end. */
static bool read_line(struct lines *lines, char *line, size_t size)
{
	for (size_t length = 0;;) {
		const char *start = lines->buffer + lines->next;
		const char *end = memchr(start, '\n', lines->filled - lines->next);
		size_t part = end ? (size_t)(end - start) : lines->filled - lines->next;
		size_t kept = MIN(part, size - 1 - length);
		long got;

		memcpy(line + length, start, kept);
		length += kept;
		line[length] = '\0';
		if (end) {
			lines->next += part + 1;
			return true;
		}
		got = syscall(SYS_read, lines->fd, lines->buffer, sizeof(lines->buffer));
		if (got <= 0)
			return false;
		lines->next = 0;
		lines->filled = (size_t)got;
	}
}

/* With @page_sizes, reads smaps, which costs a walk of the page tables. */
static int read_text(bool page_sizes, hp_mapping_fn *visit, void *context)
{
	struct lines lines = { .fd = syscall(SYS_openat, AT_FDCWD,
					     page_sizes ? SMAPS : MAPS,
					     O_RDONLY | O_CLOEXEC) };
	struct hp_mapping mapping = { 0 }, parsed;
	char line[256]; /* all but a long name */
	size_t count = 0;
	bool stop = false;

	if (lines.fd < 0)
		return -errno;
	while (!stop && read_line(&lines, line, sizeof(line))) {
		if (parse_line(line, &parsed)) {
			mapping = parsed;
			mapping.lines_before = count++;
			stop = !page_sizes && visit(context, &mapping);
		} else if (strncmp(line, PAGE_SIZE_FIELD, strlen(PAGE_SIZE_FIELD)) == 0) {
			mapping.page_size =
				strtoul(line + strlen(PAGE_SIZE_FIELD), NULL, 10) << 10;
			stop = visit(context, &mapping);
		}
	}
	syscall(SYS_close, lines.fd);
	return 0;
}

int hp_mappings_each(hp_mapping_fn *visit, void *context)
{
	return read_text(false, visit, context);
}

struct search {
	uintptr_t address;
	struct hp_mapping *found;
	int err;
};

static bool stop_at_address(void *context, const struct hp_mapping *mapping)
{
	struct search *search = context;

	if (mapping->range.last < search->address)
		return false;
	if (mapping->range.first <= search->address) {
		*search->found = *mapping;
		search->err = 0;
	}
	return true;
}

static int find(int query, bool page_size, uintptr_t address, struct hp_mapping *mapping)
{
	struct search search = { address, mapping, -ENOENT };
	int err;

	if (query >= 0)
		return ask_kernel(query, address, mapping);
	err = read_text(page_size, stop_at_address, &search);
	return err ? err : search.err;
}

int hp_mappings_find(int query, uintptr_t address, struct hp_mapping *mapping)
{
	return find(query, false, address, mapping);
}

size_t hp_watch_page_size(uintptr_t address)
{
	struct hp_mapping mapping = { 0 };
	int query = hp_mappings_open_query();

	find(query, true, address, &mapping);
	if (query >= 0)
		close(query);
	return mapping.page_size;
}

static bool count_down(void *context, const struct hp_mapping *mapping)
{
	long *left = context;

	(void)mapping;
	--*left;
	return false;
}

/* How many more mappings leave the program an eighth of vm.max_map_count. */
long hp_mappings_to_spare(void)
{
	FILE *file = fopen("/proc/sys/vm/max_map_count", "rce");
	char text[32] = "";
	long left;

	if (file) {
		if (!fgets(text, sizeof(text), file))
			text[0] = '\0';
		fclose(file);
	}
	left = strtol(text, NULL, 10);
	if (left <= 0)
		left = 65530; /* the kernel's default */
	left -= left / 8;
	hp_mappings_each(count_down, &left);
	return left;
}
