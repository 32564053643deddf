#include "platform/os/credentials.h"

#include "platform/os/proc.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WHOLE(sets, field) ((uint64_t)(sets)[1].field << 32 | (sets)[0].field)
#define DIFFER(a, b, field) (memcmp(&(a)->field, &(b)->field, sizeof((a)->field)) != 0)

struct capabilities credentials_capabilities(pid_t tid)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, tid };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return (struct capabilities){ WHOLE(sets, effective), WHOLE(sets, permitted),
				      WHOLE(sets, inheritable) };
}

void credentials_of_caller(struct credentials *own)
{
	memset(own, 0, sizeof(*own));
	getresuid(own->users, own->users + 1, own->users + 2);
	getresgid(own->groups, own->groups + 1, own->groups + 2);
	own->other_count = getgroups(CREDENTIALS_MAX_GROUPS, own->others);
	own->capabilities = credentials_capabilities(0);
	own->keeps_capabilities = own->capabilities.permitted && prctl(PR_GET_KEEPCAPS) > 0;
}

static int read_ids(const char *text, unsigned *ids, int most)
{
	int count = 0;

	for (char *rest; count < most && strchr("\t ", *text) && *text && text[1] != '\n';
	     text = rest)
		ids[count++] = (unsigned)strtoul(text, &rest, 10);
	return count;
}

bool credentials_of_first_thread(struct credentials *first)
{
	char text[8192];

	memset(first, 0, sizeof(*first));
	if (!proc_read_text("/proc/self/status", text, sizeof(text)))
		return false;

	const char *others = proc_field(text, "\nGroups:");

	first->other_count = others[strspn(others, "\t ")] == '\n'
				     ? 0
				     : read_ids(others, first->others, CREDENTIALS_MAX_GROUPS);
	first->capabilities = credentials_capabilities(getpid());
	return read_ids(proc_field(text, "\nUid:"), first->users, 3) == 3 &&
	       read_ids(proc_field(text, "\nGid:"), first->groups, 3) == 3;
}

/* Those that it has lost stay lost. */
static void set_capabilities(struct capabilities wanted)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	struct capabilities own = credentials_capabilities(0);

	wanted.effective &= own.permitted;
	wanted.permitted &= own.permitted;
	wanted.inheritable &= own.inheritable;
	for (int half = 0; half < 2; half++)
		sets[half] = (struct __user_cap_data_struct){
			(uint32_t)(wanted.effective >> 32 * half),
			(uint32_t)(wanted.permitted >> 32 * half),
			(uint32_t)(wanted.inheritable >> 32 * half),
		};
	if (memcmp(&wanted, &own, sizeof(own)) != 0)
		syscall(SYS_capset, &header, sets);
}

/* The C library's calls would change every thread that it knows. */
static void set_ids(const struct credentials *own, const struct credentials *wanted)
{
	/* The kernel resets this for the whole process, which may have set it since its own change.
	 */
	int dumpable = prctl(PR_GET_DUMPABLE);

	set_capabilities((struct capabilities){ UINT64_MAX, UINT64_MAX, UINT64_MAX });
	if (own->other_count != wanted->other_count || DIFFER(own, wanted, others))
		syscall(SYS_setgroups, MAX(wanted->other_count, 0), wanted->others);
	if (DIFFER(own, wanted, groups))
		syscall(SYS_setresgid, wanted->groups[0], wanted->groups[1], wanted->groups[2]);
	if (DIFFER(own, wanted, users))
		syscall(SYS_setresuid, wanted->users[0], wanted->users[1], wanted->users[2]);
	if (dumpable == 1)
		prctl(PR_SET_DUMPABLE, 1);
}

void credentials_adopt(const struct credentials *wanted)
{
	struct credentials own;

	credentials_of_caller(&own);
	if (own.capabilities.permitted && own.keeps_capabilities != wanted->keeps_capabilities)
		prctl(PR_SET_KEEPCAPS, wanted->keeps_capabilities);
	if (DIFFER(&own, wanted, users) || DIFFER(&own, wanted, groups) ||
	    own.other_count != wanted->other_count || DIFFER(&own, wanted, others))
		set_ids(&own, wanted);
	set_capabilities(wanted->capabilities);
}
