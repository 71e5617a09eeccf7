/* Replaces a file by renaming a finished neighbour over it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/stats/file.h"

struct destination {
	bool exists;
	struct stat status;
	char path[PATH_MAX];
	char temporary[PATH_MAX]; /* empty if @path is written directly */
	int fd; /* of the temporary file */
};

static bool is_standard_output(const struct stat *status)
{
	struct stat out;

	return !fstat(STDOUT_FILENO, &out) && out.st_dev == status->st_dev &&
	       out.st_ino == status->st_ino;
}

static int create_temporary(struct destination *to)
{
	const char *slash = strrchr(to->path, '/');
	int directory_length = slash ? (int)(slash + 1 - to->path) : 0;
	unsigned long long tag;

	/* Unlike mkstemp(), this leaves a new file's permissions to the umask. */
	if (getentropy(&tag, sizeof(tag)))
		return -errno;
	if (snprintf(to->temporary, PATH_MAX, "%.*s.partial-%llx", directory_length,
		     to->path, tag) >= PATH_MAX)
		return -ENAMETOOLONG;
	to->fd = open(to->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		      to->exists ? 0600 : 0666);
	return to->fd < 0 ? -errno : 0;
}

static int prepare(const char *path, struct destination *to)
{
	*to = (struct destination){ .fd = -1 };
	to->exists = !stat(path, &to->status);
	if (!to->exists) {
		if (errno != ENOENT || !path[0])
			return -errno;
		(void)snprintf(to->path, PATH_MAX, "%s", path);
		return create_temporary(to);
	}
	if (S_ISDIR(to->status.st_mode))
		return -EISDIR;
	if (is_standard_output(&to->status))
		return 0;
	if (access(path, W_OK))
		return -errno;
	if (!S_ISREG(to->status.st_mode))
		return 0;
	return realpath(path, to->path) ? create_temporary(to) : -errno;
}

int file_check_writable(const char *path)
{
	struct destination to;
	int err = prepare(path, &to);

	if (to.fd >= 0) {
		close(to.fd);
		unlink(to.temporary);
	}
	return err;
}

static int flush(FILE *out)
{
	if (fflush(out))
		return -errno;
	return ferror(out) ? -EIO : 0;
}

static int commit(const struct destination *to)
{
	if (to->exists && fchmod(to->fd, to->status.st_mode & ACCESSPERMS))
		return -errno;
	return fsync(to->fd) || rename(to->temporary, to->path) ? -errno : 0;
}

static FILE *open_stream(const char *path, const struct destination *to)
{
	if (to->fd >= 0)
		return fdopen(to->fd, "w");
	return is_standard_output(&to->status) ? stdout : fopen(path, "we");
}

int file_write_whole(const char *path, int (*render)(FILE *out, const void *content),
		     const void *content)
{
	struct destination to;
	int err = prepare(path, &to);
	FILE *out;

	if (err)
		return err;
	out = open_stream(path, &to);
	err = out ? render(out, content) : -errno;
	if (!err)
		err = flush(out);
	if (!err && to.fd >= 0)
		err = commit(&to);
	if (err && to.fd >= 0)
		unlink(to.temporary);
	if (!out && to.fd >= 0)
		close(to.fd);
	if (out && out != stdout)
		(void)fclose(out);
	return err;
}
