"""The ways in which a profiler can harm its host: for each, the edit that takes our guard away, and the test that must
then fail. `make guards` tries them."""
from typing import NamedTuple

# In place of a test: the proof of signal safety must refuse the library.
PROOF = "the build"


class Edit(NamedTuple):
    path: str
    old: str
    new: str


class Guard(NamedTuple):
    hazard: str
    test: str
    edits: list[Edit]


def guard(hazard: str, test: str, path: str, old: str, new: str) -> Guard:
    return Guard(hazard, test, [Edit(path, old, new)])


def in_handler(hazard: str, statement: str) -> Guard:
    return guard(hazard, PROOF, "sampler/handler.sig.c", "\tif (offset != WALL_TIMER_OFFSET)",
                 f"\t{statement}\n\tif (offset != WALL_TIMER_OFFSET)")


SHARED_TABLE = [
    Edit("platform/os/runtime.c", 'thread_start_with_own_table("sigwalk-spawn", keep_own_table, runtime, false)',
         'thread_start(NULL, "sigwalk-spawn", keep_own_table, runtime)'),
    Edit("platform/os/runtime.c", "descriptors_plug_standard();", ""),
]
NO_FORWARDING = Edit("sampler/handler.sig.c", "\t\tsampler_forward(signo, info, context);", "\t\t;")
ACTIONS_PASS_THROUGH = Edit("sampler/handler.c", "\tif (!before)\n", "\tif (true)\n")

GUARDS = [
    guard("A wild read in a JVM", "test_wild_registers", "platform/arch/guard.sig.c", "info->si_code > 0 &&",
          "false &&"),
    guard("A wild read in a native host", "unit/native_test", "platform/arch/guard.sig.c", "if (*known == page)",
          "if (true)"),
    guard("A JVM newer than any known", "test_auto_picks_asgct", "jvm/direct.c", "hotspot.is_newer_than_known ?",
          "false ?"),
    guard("A method where an unloaded one was", "test_remembered_frames", "walker/hotspot/method.sig.c",
          "(print->lasting || names_hold(guard, print))", "true"),
    guard("A remembered frame of an unloaded class", "test_remembered_frames", "walker/recent_frames.sig.c",
          "recent->epoch != epoch ||", ""),
    guard("Compiled code where freed code was", "unit/java_tables_test", "walker/map_cache.sig.c",
          "== entry->compile_id &&", "&&"),
    in_handler("The handler allocates", "thread->given_name = __builtin_malloc(1);"),
    in_handler("The handler has thread-local storage", "static _Thread_local volatile int ticks; ticks++;"),
    guard("Work under the loader's lock", "test_the_loaders_list_is_never_iterated", "platform/os/objects.c",
          "\treturn object_of(first_entry());",
          "\tif (!first_entry()) dl_iterate_phdr(NULL, NULL);\n\treturn object_of(first_entry());"),
    in_handler("A tick inside pthread_setspecific", "pthread_setspecific(slot_table.own.key, NULL);"),
    guard("A tick in an exiting thread", "unit/sampler_test", "sampler/tracking.c",
          "self->life != THREAD_GONE && sampler_is_on()", "false"),
    guard("errno changes", "unit/sampler_test", "sampler/handler.sig.c", "\terrno = saved_errno;", ""),
    guard("A sleep is cut short", "test_cpu_ticks_cut_no_sleep_short", "platform/os/cpu_timer.h",
          "clock_of_thread(tid)",
          "CLOCK_MONOTONIC"),
    guard("The wall clock wakes a sleeper", "test_sleepers_are_never_woken", "sampler/wall.c",
          "\tthread->wall.cpu_ns = cpu_ns;",
          "\tthread->wall.cpu_ns = cpu_ns;\n\tsyscall(SYS_tkill, tid, signal);"),
    Guard("The host uses SIGPROF", "test_handler_installed_before_ours", [NO_FORWARDING]),
    guard("The host uses SIGSEGV", "test_unloaded_classes_were_really_unloaded", "platform/arch/guard.sig.c",
          "\t\tguard_chained[signo == SIGBUS].sa_sigaction(signo, info, context);", "\t\t_exit(1);"),
    guard("A late tick after a stop", "unit/sampler_test", "sampler/sampler.c", "\t\ttracking_start(sampler);",
          "\t\ttracking_start(sampler);\n\telse\n\t\tsignal(new.signal, SIG_DFL);"),
    guard("A tick after exec", "test_no_tick_reaches_the_program_after_exec", "sampler/perf.c",
          ".exclude_kernel = 1,\n\t\t\t\t\t .remove_on_exec = 1", ".exclude_kernel = 0"),
    guard("Ticks restart a slow fork", "test_no_tick_can_restart_a_fork", "agent/lifetime.c", "slow_fork_protect()",
          "false"),
    guard("A child overwrites its parent's file", "test_children_never_overwrite", "agent/store/bundle_file.c",
          "target->needs_pid", "false"),
    guard("The child of a fork uses its parent's state", "test_a_forked_child_has_its_own_profile", "agent/lifetime.c",
          "\tstream_abandon(&engine->stream);", ""),
    in_handler("A small thread stack", 'char room[4096]; __asm__ volatile("" :: "r"(room) : "memory");'),
    guard("A small alternate stack", "test_alternate_stack_is_never_overrun", "sampler/record.sig.c",
          "if (alternate_stack_is_short(context))", "if (false)"),
    Guard("Many threads and few descriptors", "test_thousands_of_threads_leave",
          [*SHARED_TABLE, Edit("sampler/perf.c", "perf->events < perf->max_events ?", "true ?")]),
    Guard("The host reuses our descriptors", "test_descriptors_that_the_host_reuse", SHARED_TABLE),
    Guard("The host opens descriptors while we do", "test_a_million_random_calls", SHARED_TABLE),
    guard("An attach to a JVM that is starting", "test_a_jvm_that_is_still_starting", "cli/attach/hotspot.c",
          "\tif (!process->catches_quit)\n\t\treturn false;", "\treturn true;"),
    guard("An attach across namespaces", "test_a_jvm_in_a_container", "cli/attach/carry.c",
          "if (can_load_in_place(process, library))", "if (true)"),
    guard("A fork while an attach loads the library", "test_a_lone_thread", "cli/attach/load.c",
          "? LONGEST_LONE_PAUSE :", "? 0 :"),
    guard("A fork while an attach loads libunwind", "test_a_lone_thread", "cli/attach/load.c",
          "if (!load->host_is_alone)", "if (true)"),
    guard("A library replaced on disk", "unit/native_test", "walker/native/elf_file.c",
          "memory_is_identity(image, identity)", "true"),
    guard("A segment's offset is not its address", "unit/native_test", "walker/native/image.sig.c",
          "(uint32_t)segment->p_offset & -ARCH_PAGE", "image->text"),
    guard("Endless rotation", "test_endless_rotation", "agent/store/retention.c",
          "(is_excess || has_expired(retention, file))",
          "has_expired"),
    guard("Endless new classes", "unit/java_tables_test", "consumer/methods.c",
          "\tmap_cache_sweep(crowded, retire_site, methods);", ""),
    guard("A semicolon in a name", "test_hostile_names_stay_text", "formats/folded/write.c",
          "id), ';')", "id), 0)"),
    guard("Markup in a name", "test_hostile_names_stay_text", "platform/base/text.c", " || *at == '<'", ""),
    guard("An exit races a start or a dump", "test_exit_racing", "agent/lifetime.c",
          "if (!runtime_await(&engine->busy, EXIT_TIMEOUT, LONGEST_EXIT))", "if (false)"),
    guard("A full disk floods the log", "test_a_full_disk", "platform/os/outage.h", "now >= outage->quiet_until",
          "true"),
    guard("A full disk kills the host", "test_a_full_disk", "platform/os/thread.c", "sigfillset(&blocked)",
          "sigemptyset(&blocked)"),
    guard("The host has another stderr", "test_nor_does_the_first_process", "platform/os/log.c",
          "log_has_stderr() && poll",
          "poll"),
    guard("An output is stuck", "test_a_full_fifo", "agent/lifetime.c", "(750 * MILLISECOND)", "LONGEST_EXIT"),
    guard("A client says nothing", "test_silent_clients_delay_nobody", "control/acceptor.c",
          "acceptor->service->has_request(client->socket)", "true"),
    guard("A constructor starts us", "test_a_constructor_that_is_the_first", "agent/calls.c",
          "(50 * MILLISECOND)", "(3600 * SECOND)"),
    guard("Two copies of the library", "test_two_preloaded_copies", "agent/copies.c",
          "return found && found !=", "return false && found !="),
    guard("A runtime switches stacks", "test_go_library", "sampler/handler.c", "? 0 : SA_ONSTACK", "? 0 : 0"),
    Guard("The host resets every signal", "test_host_has_the_signal_to_itself", [ACTIONS_PASS_THROUGH]),
    guard("The host calls us with a null context", "test_host_has_the_signal_to_itself", "sampler/handler.sig.c",
          "interrupted_is_signal_frame(info, context)", "true"),
    Guard("Another profiler uses SIGPROF", "test_flight_recorder_keeps", [NO_FORWARDING]),
    guard("A filter that kills", "test_filter_that_kills", "sampler/kernel.c", "tasks_is_filtered() ?", "false ?"),
    guard("The host enters a namespace", "test_wrappers_that_drop_privileges", "agent/preload.c", "privilege_hooks,",
          ""),
    guard("mlockall", "test_locked_memory", "sampler/threads.c", "SLOT_BYTES, PROT_NONE",
          "SLOT_BYTES, PROT_READ | PROT_WRITE"),
    guard("A port is taken at the start", "test_port_that_is_taken", "agent/sinks/recording.c",
          "options->is_launch && options_are_continuous(options)", "false"),
    guard("A client names the host's files", "test_the_same_user_elsewhere", "control/file_rights.c",
          "if (path && !sees)", "if (false)"),
    guard("A scrape asks for too much", "test_routes_answer_as_scrapers_expect", "agent/net/routes.c",
          "query->next_ns > LONGEST_SCRAPE_SECONDS * SECOND", "false"),
]
