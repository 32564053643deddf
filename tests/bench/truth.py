"""What is true of each Java workload's stacks, as its header says, and how to run it."""
import dataclasses
import pathlib
import re
import shutil
import zipfile
from typing import Callable, Mapping, Sequence

import call_graph
import harness
import score

Stack = Sequence[str]  # the thread, then the frames from the root
Rule = Callable[[Stack], bool]
MOST_BROKEN = 0.5  # per cent


def called_by(prefix: str, **callers: str) -> Rule:
    """Among the frames that start with the prefix, each method named has a caller that its pattern matches."""
    def holds(stack: Stack) -> bool:
        own = [frame.rsplit(".", 1)[-1] for frame in stack if frame.startswith(prefix)]
        calls = zip([""] + own, own)
        return all(re.fullmatch(callers[method], caller) for caller, method in calls if method in callers)
    return holds


def beneath(method: str, pattern: str) -> Rule:
    return lambda stack: (any(frame.endswith(f".{method}") for frame in stack)
                          or not any(re.search(pattern, frame) for frame in stack))


def beneath_root(pattern: str) -> Rule:
    return beneath("workloadRoot", pattern)


def depth_under(owner: str, count: int) -> Rule:
    return lambda stack: f"{owner}.burn" not in stack or stack.count(f"{owner}.descend") == count


def names_match_thread(stack: Stack) -> bool:
    numbers = {number for frame in stack if "ClassZoo$Animal" in frame for number in re.findall(r"\d{5}", frame)}
    return numbers <= {stack[0].removeprefix("[worker-").removesuffix("]")}


def in_order(letters: Mapping[str, str], pattern: str) -> Rule:
    """With a letter for each frame that is named, the stack spells the pattern."""
    return lambda stack: bool(re.fullmatch(pattern, "".join(letters.get(frame, "") for frame in stack)))


def not_inlined(methods: str) -> list[str]:
    """C2 hoists parts of an inlined call above the test that guards it, and they then run at every depth."""
    return ["-XX:CompileCommand=quiet", f"-XX:CompileCommand=dontinline,{methods}"]


def for_openj9(flags: Sequence[str]) -> list[str]:
    """It ignores HotSpot's compile commands."""
    names = {"dontinline": "dontInline", "exclude": "exclude"}
    commands = [f"{names[found[1]]}={{{found[2]}.{found[3]}*}}" for flag in flags
                if (found := re.fullmatch(r"-XX:CompileCommand=(\w+),(\w+)::(\w*)\*?", flag))]
    return [*flags, *["-Xjit:" + ",".join(commands)] * bool(commands)]


def agent_jar() -> pathlib.Path:
    jar: pathlib.Path = harness.BUILD / "walker/zoo-agent.jar"
    if not jar.exists():
        with zipfile.ZipFile(jar, "w") as archive:
            archive.writestr("META-INF/MANIFEST.MF", "Premain-Class: ClassZoo\nCan-Redefine-Classes: true\n")
    return jar


def javac_input() -> pathlib.Path:
    """A folder of sources for CompileLoop: a fixed few of the workloads, so that its figures stay comparable."""
    folder: pathlib.Path = harness.BUILD / "walker/sources"
    folder.mkdir(parents=True, exist_ok=True)
    for name in (harness.WORKLOADS / "javac-input.txt").read_text().split():
        shutil.copy(harness.WORKLOADS / name, folder)
    return folder


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    rules: Sequence[Rule]
    sign: str  # part of a frame that a run must show, or the rules were never put to the test
    since: int = 8
    flags: Sequence[str] = ()
    arguments: Sequence[str] = ()
    is_agent: bool = False
    openj9_flags: Sequence[str] = ()

    def command(self, jdk: harness.Jdk, seconds: float, flags: Sequence[str]) -> list[str]:
        agent = [f"-javaagent:{agent_jar()}"] if self.is_agent else []
        own = for_openj9([*self.flags, *self.openj9_flags]) if jdk.variant == harness.OPENJ9 else self.flags
        command: list[str] = jdk.command(self.name, seconds, *self.arguments, flags=[*flags, *agent, *own])
        return command

    def is_wrong(self, stack: Stack) -> bool:
        """A stack that claims to be whole, and contradicts the program."""
        rules = [*self.rules, call_graph.of(self.name).allows]
        return not is_marked(stack) and "[truncated]" not in stack and not all(rule(stack) for rule in rules)


def is_marked(stack: Stack) -> bool:
    return any(score.FAILURE.match(frame) for frame in stack)


VIRTUAL_RULES = [depth_under("VirtualDeepYield", 200),
                 called_by("VirtualDeepYield.", burn="suspendThenBurn", suspendThenBurn="descend",
                           descend="descend|workloadRoot")]
VIRTUAL_FLAGS = not_inlined("VirtualDeepYield::burn")
PING_PONG = {"JniPingPong.workloadRoot": "R", "JniPingPong.down": "d", "Java_JniPingPong_down": "c", "call_back": "b",
             "JniPingPong.up": "u", "raise_and_work": "r", "on_signal": "s"}

WORKLOADS = {workload.name: workload for workload in [
    Workload("CompileLoop", [beneath_root(r"^com\.sun\.tools\.javac")], "com.sun.tools.javac",
             arguments=[str(javac_input())]),
    Workload("CpuSplit", [called_by("CpuSplit.", spin="burn.*", burnSixty="workloadRoot", burnTen="workloadRoot")],
             "CpuSplit.spin"),
    Workload("TinyCalls", [called_by("TinyCalls.", batch="workloadRoot", tinyOuter="batch", tinyMiddle="tinyOuter",
                                     tinyLeaf="tinyMiddle")], "TinyCalls.tinyMiddle",
             flags=not_inlined("TinyCalls::tiny*")),
    Workload("Megamorphic", [called_by("Megamorphic", viaInterface="interfaceCalls", viaClass="virtualCalls",
                                       interfaceCalls="workloadRoot", virtualCalls="workloadRoot")], "viaInterface"),
    Workload("Intrinsics", [called_by("Intrinsics.", slice="workloadRoot", runCopy="slice", runPow="slice",
                                      runSin="slice", runCrc=r"lambda\$.*")], "Intrinsics.run"),
    Workload("FramelessCalls", [called_by("FramelessCalls.", interpreted="workloadRoot", compiled="interpreted",
                                          interpretedSin="interpreted", interpretedPow="compiled",
                                          interpretedCrc="compiled", compiledLog="compiled"),
                                beneath("interpretedPow", r"libmPow|dpow|ieee754_pow"),
                                beneath("interpretedSin", r"libmSin|dsin|kernel_sin"),
                                beneath("compiledLog", r"libmLog|dlog"), beneath("interpretedCrc", "CRC32$")],
             "FramelessCalls.interpretedPow",
             flags=[*not_inlined("FramelessCalls::*"), "-XX:CompileCommand=exclude,FramelessCalls::interpreted*",
                    "-Djava.lang.invoke.MethodHandle.CUSTOMIZE_THRESHOLD=-1"]),
    Workload("InlinedLoop", [called_by("InlinedLoop.", mix="round", cold="round", round="workloadRoot")],
             "InlinedLoop.mix"),
    Workload("ExceptionStorm", [called_by("ExceptionStorm.", throwAndCatch="workloadRoot",
                                          descend="descend|throwAndCatch"), beneath_root("(?i)rethrow|unwind_exc")],
             "ExceptionStorm.descend"),
    Workload("DeoptStorm", [called_by("DeoptStorm.", descend="descend|workloadRoot"),
                            lambda stack: ("DeoptStorm.retargetIfDue" not in stack
                                           or stack.count("DeoptStorm.descend") == 501)],
             "DeoptStorm.descend", flags=not_inlined("DeoptStorm::retargetIfDue")),
    Workload("StackOverflowLoop", [called_by("StackOverflowLoop.", overflow="overflow|workloadRoot")],
             "StackOverflowLoop.overflow", openj9_flags=["-Xss256k"]),
    Workload("ClassChurn", [called_by("ClassChurn", hotLoop="applyAsLong", applyAsLong="loadAndRun")], "hotLoop"),
    Workload("ClassZoo", [names_match_thread, called_by("ClassZoo", applyAsLong="visit")], ".roam", is_agent=True),
    Workload("ThreadChurn", [called_by("ThreadChurn.", spin="workloadRoot")], "ThreadChurn.spin"),
    Workload("DeepRecursion", [depth_under("DeepRecursion", 2000), beneath_root(r"\.descend")], "DeepRecursion.burn",
             flags=not_inlined("DeepRecursion::burn")),
    Workload("Indirection", [called_by("Indirection.", handleTarget="viaHandle", reflectionTarget="viaReflection",
                                       proxyTarget="viaProxy", viaHandle="workloadRoot")], "Target"),
    Workload("JniPingPong", [in_order(PING_PONG, "|R(dcbu)*(d|dc|dcb)?|R(dcbu){3}dcrs?")], "on_signal",
             flags=[f"-Djava.library.path={harness.BUILD / 'walker'}"]),
    Workload("ForeignSort", [called_by("ForeignSort.", compare="sort", sort="workloadRoot"),
                             lambda stack: "ForeignSort.compare" not in stack or any("qsort" in f for f in stack)],
             "ForeignSort.compare", since=22),
    Workload("VirtualDeepYield", VIRTUAL_RULES, "VirtualDeepYield.burn", since=21, flags=VIRTUAL_FLAGS),
    Workload("VirtualParked", [called_by("VirtualParked.", burn=r"lambda\$main.*"), beneath_root(r"Parked\.burn")],
             "VirtualParked.burn", since=21),
]}
VIRTUAL_UNDER_GC = Workload("VirtualUnderGc", VIRTUAL_RULES, "VirtualDeepYield.burn", since=21,
                            flags=[*VIRTUAL_FLAGS, "-Xmx32m"])


COLLECTORS = {"G1": "G1", "Parallel": "Parallel", "Serial": "Serial", "Shenandoah": "Shenandoah", "ZGC": "Z",
              "ZGC, generational by choice": "Z"}


def collectors(jdk: harness.Jdk) -> dict[str, list[str]]:
    """The flags for each collector that this build has, and that its compiler can work with."""
    choices = {name: ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{flag}GC"] + ["-XX:+ZGenerational"] * ("," in name)
               for name, flag in COLLECTORS.items() if "," not in name or 21 <= jdk.major <= 22}
    tried = {name: harness.run(jdk.home / "bin/java", *flags, "-Xmx32m", "-version", check=False)
             for name, flags in choices.items()}
    return {name: choices[name] for name, done in tried.items()
            if done.returncode == 0 and "JVMCI Compiler does not support" not in done.stdout}
