"""Debian's Tomcat, private to the caller and on loopback, and wrk to load it."""
import contextlib
import dataclasses
import pathlib
import re
import shutil
import signal
import subprocess

from always_on import wait_for
from harness import TIMEOUT

HOME = pathlib.Path("/usr/share/tomcat10")
CLASSPATH = f"{HOME}/bin/bootstrap.jar:{HOME}/bin/tomcat-juli.jar"
MAIN_CLASS = "org.apache.catalina.startup.Bootstrap"
SERVER_XML = """<Server port="-1"><Service name="Catalina">
  <Connector address="127.0.0.1" port="0" maxKeepAliveRequests="-1"/>
  <Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps" autoDeploy="false"/></Engine>
</Service></Server>
"""


@dataclasses.dataclass
class Tomcat:
    pid: int
    url: str
    log: pathlib.Path


def make_base(base):
    """Makes the folder a CATALINA_BASE, and returns the JVM's flags for it. Tomcat needs JDK 11 or later."""
    for folder in ("conf", "temp", "webapps/ROOT"):
        (base / folder).mkdir(parents=True, exist_ok=True)
    for name in ("web.xml", "catalina.properties"):
        shutil.copy(HOME / "etc" / name, base / "conf")
    (base / "conf/server.xml").write_text(SERVER_XML)
    (base / "webapps/ROOT/index.html").write_text("<!doctype html><title>page</title>" + "<p>text</p>\n" * 300)
    return [f"-Dcatalina.home={HOME}", f"-Dcatalina.base={base}", f"-Djava.io.tmpdir={base}/temp", "-Duser.language=en"]


def wait_for_url(process, log):
    wait_for(lambda: "Server startup in" in log.read_text() or process.poll() is not None)
    assert process.poll() is None, log.read_text()
    port = re.search(r"http-nio-127.0.0.1-auto-1-(\d+)", log.read_text())[1]
    return f"http://127.0.0.1:{port}/index.html"


@contextlib.contextmanager
def serve(jdk, base, flags=()):
    """Runs Tomcat, with the new folder `base` as its CATALINA_BASE."""
    command = [jdk.home / "bin/java", *flags, *make_base(base), "-cp", CLASSPATH, MAIN_CLASS]
    log = base / "catalina.out"
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            yield Tomcat(process.pid, wait_for_url(process, log), log)
            process.terminate()
            process.wait(TIMEOUT)
        finally:
            process.kill()


@dataclasses.dataclass
class Load:
    """But for wrk's pid, filled in when the load ends."""
    pid: int = 0
    requests: int = 0
    failures: int = 0
    per_second: float = 0
    p99_seconds: float = 0


@contextlib.contextmanager
def load(url, connections=8):
    """Keeps wrk running for as long as the block does."""
    result = Load()
    # wrk's statistics take memory in proportion to its timeout.
    command = ["wrk", "-t1", f"-c{connections}", "-d1h", "--timeout", "30s", "--latency", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        try:
            result.pid = wrk.pid
            yield result
            wrk.send_signal(signal.SIGINT)
            report = wrk.communicate(timeout=TIMEOUT)[0]
        finally:
            wrk.kill()
    errors = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", report))
    p99, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    result.requests = int(re.search(r"(\d+) requests in", report)[1])
    result.failures = sum(map(int, re.findall(r"\d+", errors)))
    result.per_second = float(re.search(r"Requests/sec:\s+(\S+)", report)[1])
    result.p99_seconds = float(p99) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]
