#include "platform/arch/emulate.h"

uintptr_t emulate_load(struct emulator *emulator, uintptr_t address)
{
	uintptr_t value;

	for (unsigned i = 0; i < emulator->store_count; i++)
		if (emulator->stores[i].address == address)
			return emulator->stores[i].value;
	/* Below the real stack pointer lie only the remains of earlier calls. */
	if (address < emulator->first_sp && address >= emulate_sp(emulator))
		return 0;
	return guard_load(emulator->guard, address, &value) ? value : 0;
}

/* When there is no room the later stores go: those are deepest, and saved registers by then. */
void emulate_store(struct emulator *emulator, uintptr_t address, uintptr_t value)
{
	unsigned i = 0;

	while (i < emulator->store_count && emulator->stores[i].address != address)
		i++;
	if (i == EMULATE_STORES)
		return;
	emulator->store_count += i == emulator->store_count;
	emulator->stores[i] = (struct emulated_store){ address, value };
}

bool emulate_is_on_stack(const struct emulator *emulator, uintptr_t address)
{
	const struct guard *guard = emulator->guard;

	return guard->stack_high ? address >= guard->stack_low && address < guard->stack_high
				 : address - emulate_sp(emulator) < 65536;
}

/* Each branch is first not taken, then taken, and so on: that gets out of any loop. One that there
 * is no room to remember is taken. */
enum emulate_event emulate_branch(struct emulator *emulator, uintptr_t target)
{
	uint32_t key = (uint32_t)emulator->pc;
	unsigned i = 0;

	while (i < emulator->branch_count && emulator->branches[i] != key)
		i++;
	if (i < emulator->branch_count) {
		emulator->branches[i] = emulator->branches[--emulator->branch_count];
	} else if (i < EMULATE_BRANCHES) {
		emulator->branches[emulator->branch_count++] = key;
		return EMULATE_NEXT;
	}
	emulator->pc = target;
	return EMULATE_JUMP;
}

struct frame emulate_caller_at(struct emulator *emulator, uintptr_t caller_sp)
{
	return (struct frame){ .pc = arch_code_address(emulate_load(emulator, caller_sp - 8)),
			       .sp = caller_sp,
			       .fp = emulate_load(emulator, caller_sp - 16) };
}
