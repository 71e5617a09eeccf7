/* Reads /sys/class/powercap, where AMD's counters also go by the name intel-rapl. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/hpstress/energy.h"
#include "tools/hpstress/job.h"
#include "tools/hpstress/table.h"
#include "tools/stats/report.h"

enum { VALUE_LENGTH = 64 };

/* In microjoules. A reading that fails is NaN, and so then is all that depends on it. */
struct socket {
	const char *zone;
	char name[VALUE_LENGTH];
	double range, latest, used;
};

static char directory[PATH_MAX];
static struct dirent **zones;
static struct socket *sockets;
static int zone_count, socket_count;

static bool read_line(const char *zone, const char *name, char line[VALUE_LENGTH])
{
	char path[PATH_MAX];
	FILE *file;
	bool read;

	if (snprintf(path, sizeof(path), "%s/%s/%s", directory, zone, name) >= PATH_MAX)
		return false;
	file = fopen(path, "re");
	if (!file)
		return false;
	read = fgets(line, VALUE_LENGTH, file);
	(void)fclose(file);
	if (read)
		line[strcspn(line, "\r\n")] = '\0';
	return read;
}

static double read_counter(const char *zone, const char *name)
{
	char line[VALUE_LENGTH], *end;
	unsigned long long value;

	if (!read_line(zone, name, line) || !isdigit((unsigned char)line[0]))
		return NAN;
	errno = 0;
	value = strtoull(line, &end, 10);
	return errno || *end ? NAN : (double)value;
}

/* Not intel-rapl-mmio, which shows the same sockets a second time. */
static int is_rapl_zone(const struct dirent *entry)
{
	return strncmp(entry->d_name, "intel-rapl:", strlen("intel-rapl:")) == 0;
}

void energy_open(const char *sysroot)
{
	(void)snprintf(directory, sizeof(directory), "%s/sys/class/powercap",
		       sysroot ? sysroot : "");
	zone_count = scandir(directory, &zones, is_rapl_zone, versionsort);
	if (zone_count <= 0)
		return;
	sockets = job_need(calloc((size_t)zone_count, sizeof(*sockets)));
	for (int i = 0; i < zone_count; i++) {
		struct socket *socket = &sockets[socket_count];

		/* Other zones are parts of a socket, or the whole board. */
		socket->zone = zones[i]->d_name;
		if (!read_line(socket->zone, "name", socket->name) ||
		    strncmp(socket->name, "package", strlen("package")) != 0)
			continue;
		socket->range = read_counter(socket->zone, "max_energy_range_uj");
		socket->latest = read_counter(socket->zone, "energy_uj");
		socket_count++;
	}
}

void energy_sample(void)
{
	for (int i = 0; i < socket_count; i++) {
		struct socket *socket = &sockets[i];
		double now = read_counter(socket->zone, "energy_uj");

		if (now < socket->latest)
			socket->used +=
				socket->latest <= socket->range ? socket->range : NAN;
		socket->used += now - socket->latest;
		socket->latest = now;
	}
}

json_t *energy_close(void)
{
	json_t *rows = job_need(json_array());

	energy_sample();
	for (int i = 0; i < socket_count; i++) {
		/* A running socket uses energy: a counter that stood still is a dummy. */
		double joules = sockets[i].used > 0 ? sockets[i].used / 1e6 : NAN;

		row_append(rows,
			   json_pack("{so so}", "socket", report_text(sockets[i].name),
				     "joules", report_number(joules)));
	}
	for (int i = 0; i < zone_count; i++)
		free(zones[i]);
	free(zones);
	free(sockets);
	socket_count = 0;
	return rows;
}
