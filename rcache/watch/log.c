/* The fixed log of ranges that lost their pages. Its writers never wait for anything. */
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <hugepin.h>

#include "common/process.h"
#include "rcache/watch/internal.h"

enum { ENTRIES = 8192, WAKE_EVERY = ENTRIES / 4 };

struct entry {
	atomic_uintptr_t version;
	atomic_uintptr_t first, last;
	_Atomic enum hp_event event;
};

/*
 * Ordering is sequentially consistent, except that an entry's fields are published by the
 * release of its version.
 *
 * A writer takes a ticket, and owns its entry while the version is odd. If it finds the
 * entry owned or newer, it raises @lost instead. A reader that sees @lost change, or that
 * was lapped, assumes that every range was in the log.
 *
 * Reading an event releases the thread that unmapped, before the event is in the log. So
 * the monitor first makes @batch odd and raises the activity, and readers wait for the
 * batch to end. Other writers raise the activity afterwards.
 */
struct log {
	struct hp_watch_signal signal;
	atomic_uintptr_t tickets;
	atomic_uintptr_t lost;
	atomic_uint batch;
	atomic_uint woken; /* a futex */
	struct entry entries[ENTRIES];
};

static void *_Atomic log_slot;

static struct log *the_log(void)
{
	return log_slot;
}

static uintptr_t published(uintptr_t ticket)
{
	return 2 * ticket + 2;
}

struct hp_watch_signal *hp_log_signal(void)
{
	return &the_log()->signal;
}

const struct hp_watch_signal *hp_watch_subscribe(struct hp_cursor *cursor)
{
	struct log *log = hp_process_state(&log_slot, sizeof(*log));

	if (!log)
		return NULL;
	cursor->lost = log->lost;
	cursor->next = log->tickets;
	return &log->signal;
}

void hp_log_append(struct hp_range range, enum hp_event event)
{
	struct log *log = the_log();
	uintptr_t ticket = log->tickets++;
	struct entry *entry = &log->entries[ticket % ENTRIES];
	uintptr_t version = entry->version;

	if (version % 2 || (intptr_t)(version - published(ticket)) > 0 ||
	    !atomic_compare_exchange_strong(&entry->version, &version,
					    published(ticket) - 1)) {
		log->lost++;
		return;
	}
	atomic_store_explicit(&entry->first, range.first, memory_order_release);
	atomic_store_explicit(&entry->last, range.last, memory_order_release);
	atomic_store_explicit(&entry->event, event, memory_order_release);
	atomic_store_explicit(&entry->version, published(ticket), memory_order_release);
	if (ticket % WAKE_EVERY == WAKE_EVERY - 1)
		hp_log_wake();
}

void hp_log_raise_activity(void)
{
	the_log()->signal.activity++;
}

void hugepin_notify_unmap(void *address, size_t length)
{
	if (!the_log() || !length)
		return;
	hp_log_append(hp_range_at((uintptr_t)address, length), HP_PAGES_GONE);
	hp_log_raise_activity();
}

void hp_log_report(struct hp_range range)
{
	hp_log_append(range, HP_PAGES_GONE);
	hp_log_raise_activity();
	hp_log_wake();
}

void hp_log_begin_batch(void)
{
	the_log()->batch++;
	hp_log_raise_activity();
}

void hp_log_end_batch(void)
{
	the_log()->batch++;
	hp_log_wake();
}

static bool read_entry(struct log *log, struct hp_cursor *cursor, hp_event_fn *handle,
		       void *context)
{
	struct entry *entry = &log->entries[cursor->next % ENTRIES];
	uintptr_t wanted = published(cursor->next);
	struct hp_range range;
	enum hp_event event;

	for (unsigned round = 0; (intptr_t)(entry->version - wanted) < 0; round++) {
		if (log->lost != cursor->lost)
			return false;
		hp_pause(round);
	}
	range = (struct hp_range){ entry->first, entry->last };
	event = entry->event;
	if (entry->version != wanted)
		return false;
	handle(context, range, event);
	cursor->next++;
	return true;
}

void hp_watch_read(struct hp_cursor *cursor, hp_event_fn *handle, void *context)
{
	struct log *log = the_log();
	unsigned batch = log->batch;
	uintptr_t end;

	for (unsigned round = 0; batch % 2 && log->batch == batch; round++)
		hp_pause(round);
	end = log->tickets;
	while (cursor->next != end) {
		if (end - cursor->next > ENTRIES ||
		    !read_entry(log, cursor, handle, context)) {
			hp_watch_subscribe(cursor);
			handle(context, HP_EVERYWHERE, HP_PAGES_GOING);
			break;
		}
	}
}

void hp_log_wake(void)
{
	struct log *log = the_log();
	int saved = errno;

	if (!log->woken && !atomic_exchange(&log->woken, 1))
		syscall(SYS_futex, &log->woken, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
	errno = saved;
}

bool hp_log_wait_for_wake(time_t seconds)
{
	struct log *log = the_log();
	/* The call's own layout, whatever the size of time_t. */
	const long timeout[] = { (long)seconds, 0 };

	syscall(SYS_futex, &log->woken, FUTEX_WAIT_PRIVATE, 0, timeout, NULL, 0);
	return log->woken;
}

void hp_log_rearm_wake(void)
{
	the_log()->woken = 0;
}
