// Built twice, with different names and frame sizes at the same offsets, for plugin_churn.
#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

__attribute__((noinline)) static void BURN(void)
{
	volatile char frame[FRAME_BYTES];

	for (int i = 0; i < 100000; i++)
		frame[i % 16] = (char)i;
	(void)frame;
}

void plugin_run(void)
{
	BURN();
	__asm__ volatile("");
}
