"""What each suite needs: what make must build for it beyond the product, and whether it must have the machine."""
import platform

SINGLE_STEPS = platform.machine() == "x86_64"
SCENES = "native/single_step native/libscenes.so native/libscenes-lld.so" * SINGLE_STEPS
# Under the build folder.
PRODUCTS = {
    "test_accounts": "native/holders",
    "test_any_host": "hosts/ordinary hosts/spending hosts/embedding walker/handler_clock.so",
    "test_asgct_called": "agents/libspoil.so agents/libcompare.so hosts/signals",
    "test_asgct_offered": "agents/libspoil.so agents/libcompare.so examples/libcallers.so",
    "test_attach": "hosts/obedient",
    "test_control": "hosts/obedient",
    "test_events": "hosts/labelled",
    "test_inject": "hosts/filtered native/unsuspecting native/libplugin-a.so",
    "test_jar": "hosts/obedient jar/sources.jar jar/javadoc.jar",
    "test_java_stacks": "walker/libpingpong.so walker/libwild_walks.so" + " walker/libsingle_steps.so" * SINGLE_STEPS,
    "test_launch": "hosts/obedient",
    "test_native_events": "native/leaky native/mapper native/contended native/native_churn",
    "test_native_profiles": "native/busy_handler native/cancelling_host native/exception_storm native/native_churn "
                            f"native/plugin_churn native/libplugin-a.so native/libplugin-b.so native/rust_mix {SCENES}",
    "test_native_walk": f"native/compare_rules {SCENES}",
    "test_nothing_lost": "hosts/obedient",
    "test_one_owner": "hosts/forking hosts/obedient",
    "test_out_of_the_way": "hosts/confined hosts/forking hosts/own_malloc hosts/transferring",
    "test_openj9": "agents/libcompare.so walker/libpingpong.so",
    "test_options": "hosts/obedient",
    "test_pauses": "agents/libspoil.so",
    "test_release": "hosts/old_kernel",
    "test_rings": "tsan/ringbuf_test",
    "test_sampling": "hosts/spending hosts/threading hosts/signals",
    "test_sampling_hazards": "hosts/resources hosts/signals",
    "test_sharing": "hosts/sharing hosts/obedient native/libeager.so native/libplugin-a.so",
    "test_spans": "hosts/labelled",
    "test_times": "hosts/sharing",
    "test_wall": "hosts/spending hosts/signals",
}
# These judge shares, short threads or the profiler's own timing, so each has the machine to itself.
# A single test that is named here becomes a suite of its own.
ALONE = """test_accounts test_java_stacks test_openj9 test_sampling test_times test_tree test_wall
    test_a_real_stall_is_found_in_the_heat_map test_gc_leaves_out_promoted_garbage_at_exit
    test_sanitized_programs_end_as_usual_and_are_profiled""".split()
# The others run two at a time. These begin, so that none of them is left running alone at the end.
LONGEST = "test_arm test_manual test_any_host test_page_time test_page_agreement test_lines test_install".split()


def suite_of(test_id):
    module, *_, method = test_id.split(".")
    return method if method in ALONE else module


def goals(test_id):
    return [f"built/{path}" for path in PRODUCTS.get(test_id.split(".")[0], "").split()]


def schedule(names):
    """Groups of suites, each with how many of them may run at once."""
    sharing = [name for name in dict.fromkeys([*LONGEST, *names]) if name in names and name not in ALONE]
    return [(2, sharing), (1, [name for name in names if name in ALONE])]
