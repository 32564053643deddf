// Threads that wait for what others hold. Arguments: the scene, and seconds.
//   shares: two threads take turns with a mutex, to sleep in refresh or to compute in reindex, and
//           a third waits in reserve. It prints the share of the waiting that refresh caused.
//   cycle:  left and right each hold what the other waits for, while others wait for a
//           robust mutex and an rwlock that the main thread has.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <pthread.h>
#include <semaphore.h>
#include <string>
#include <thread>

using namespace std::chrono;

static std::mutex stocks[2];
static sem_t turns[2], taken;

extern "C" __attribute__((noinline)) void refresh()
{
	std::this_thread::sleep_for(milliseconds(21));
	asm volatile("");
}

extern "C" __attribute__((noinline)) void reindex()
{
	for (auto end = steady_clock::now() + milliseconds(9); steady_clock::now() < end;)
		asm volatile("");
}

extern "C" __attribute__((noinline)) void reserve(std::mutex &stock)
{
	std::lock_guard<std::mutex> held(stock);
	asm volatile("");
}

static void take_turns(int which)
{
	pthread_setname_np(pthread_self(), which ? "worker-1" : "worker-0");
	while (sem_wait(&turns[which]) == 0) {
		std::lock_guard<std::mutex> held(stocks[0]);

		sem_post(&taken);
		(which ? reindex : refresh)();
	}
}

static void shares(steady_clock::time_point deadline)
{
	duration<double> waited[2] = {};

	for (int turn = 0; steady_clock::now() < deadline; turn++) {
		sem_post(&turns[turn % 2]);
		sem_wait(&taken);

		auto start = steady_clock::now();

		reserve(stocks[0]);
		waited[turn % 2] += steady_clock::now() - start;
	}
	printf("truth refresh %f\n", 100 * (waited[0] / (waited[0] + waited[1])));
}

static void cross(int which)
{
	std::lock_guard<std::mutex> held(stocks[which]);

	pthread_setname_np(pthread_self(), which ? "right" : "left");
	sem_post(&turns[which]);
	sem_wait(&turns[1 - which]);
	reserve(stocks[1 - which]);
}

static void keep_others_waiting()
{
	static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
	static pthread_mutex_t robust;
	pthread_mutexattr_t kind;

	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &kind);
	pthread_mutex_lock(&robust);
	pthread_rwlock_wrlock(&rwlock);
	std::thread(pthread_mutex_lock, &robust).detach();
	std::thread(pthread_rwlock_rdlock, &rwlock).detach();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	bool is_cycle = std::string(argv[1]) == "cycle";
	auto deadline = steady_clock::now() + milliseconds((long)(1000 * strtod(argv[2], nullptr)));

	for (sem_t *each : { &turns[0], &turns[1], &taken })
		sem_init(each, 0, 0);
	for (int which : { 0, 1 })
		std::thread(is_cycle ? cross : take_turns, which).detach();
	if (is_cycle) {
		keep_others_waiting();
		std::this_thread::sleep_until(deadline);
	} else {
		shares(deadline);
	}
}
