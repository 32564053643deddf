#!/usr/bin/env bash
# usage: programs.sh NAME
# Runs one real program in the current folder, so that its output and files are the same each time.
# What cannot be goes in $SCRATCH, and the /proc/PID/stat of a server's workers in the file $WORKERS.
# Those marked as quick are among the tests.
# shellcheck disable=SC2016,SC2317
set -euo pipefail
mkdir -m 777 "$SCRATCH"

shuffled() { seq "$1" | awk '{ print ($1 * 7919) % 100003, $1 }'; }
wait_until() { for _ in $(seq 600); do "$@" &>/dev/null && return; sleep 0.05; done; return 1; }
as_nobody=()
[ "$(id -u)" != 0 ] || as_nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)

c_sources() {
	for i in 1 2 3; do echo "int f$i(int x) { return x * $i; }" >"f$i.c"; done
	printf '#include <stdio.h>\nint f1(int), f2(int), f3(int);\n%s\n' \
		'int main(void) { printf("%d\n", f1(1) + f2(2) + f3(3)); }' >main.c
}

java_source() {
	mkdir src
	echo 'public class Sum { public static void main(String[] a) { System.out.println(
		java.util.stream.LongStream.range(0, 50000000).parallel().map(x -> x * x % 7).sum()); } }' >src/Sum.java
}

run_bash() { # quick
	seq 300 >lines
	exec 3<lines
	trap 'echo trapped' USR1
	while read -r -u 3 line; do echo "$(echo "$line" | tr 0-9 a-j) $((line * line))"; done
	kill -USR1 $$
	diff <(sort lines) <(sort lines)
}

run_dash() { # quick
	dash -c 'i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; (echo $i) & wait; trap'
}

run_zsh() {
	zsh -fc 'for i in {1..100000}; do ((sum += i)); done; coproc cat; print -p $sum; read -p line; echo $line'
}

run_make() { # quick
	c_sources
	printf 'app: main.o f1.o f2.o f3.o\n\tgcc -o $@ $^\n' >Makefile
	make -s -j3 CC=gcc CFLAGS=-O2
	./app
}

run_clang() {
	c_sources
	clang -O2 -flto=thin -fuse-ld=lld ./*.c -o app
	./app
}

run_cmake() {
	c_sources
	printf 'cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app main.c f1.c f2.c f3.c)\n' >CMakeLists.txt
	cmake -G Ninja -B "$SCRATCH/build" >/dev/null
	ninja -C "$SCRATCH/build" >/dev/null
	cp "$SCRATCH/build/app" .
}

run_python() { # quick
	cat >pool.py <<-'END'
		import multiprocessing, signal, subprocess
		def total(n): return sum(i * i for i in range(n))
		if __name__ == "__main__":
		    for method in "fork", "spawn", "forkserver":
		        with multiprocessing.get_context(method).Pool(3) as pool:
		            print(pool.map(total, range(200000, 200010)))
		    print(signal.getsignal(signal.SIGPROF), subprocess.check_output(["echo", "child"]))
	END
	/usr/bin/python3 -B pool.py
}

run_perl() { # quick
	perl -Mthreads -e '$SIG{$_} = "DEFAULT" for keys %SIG;
		print $_->join, "\n" for map { threads->create(sub { my $s; $s += $_ for 1 .. 2e6; $s }) } 1 .. 3'
}

run_ruby() {
	ruby -e 'p 3.times.map { |t| Thread.new { Fiber.new { (1..2000000).sum { _1 * t } }.resume } }.map(&:value)
		Process.wait fork { p 1 }'
}

run_node() { # quick
	node -e 'const { Worker } = require("worker_threads");
		new Worker("let s = 0; for (let i = 0; i < 1e8; i++) s += i % 7; console.log(s)", { eval: true });
		require("child_process").execSync("true");'
}

run_go() {
	printf 'package main\nimport ("fmt"; "os/user")\n%s\n' \
		'func main() { c := make(chan int); for g := 0; g < 50; g++ { go func() { s := 0; for i := 0; i < 1e7; i++ { s += i % 7 }; c <- s }() }
		t := 0; for g := 0; g < 50; g++ { t += <-c }; u, _ := user.LookupId("0"); fmt.Println(t, u.Username) }' >main.go
	GOCACHE=$SCRATCH/cache go build -trimpath -o app main.go
	./app
}

run_rust() { # quick
	echo 'fn main() { let threads: Vec<_> = (1..4u64).map(|t| std::thread::spawn(move ||
		(0..5_000_000u64).map(|i| i * t % 7).sum::<u64>())).collect();
		for thread in threads { println!("{}", thread.join().unwrap()); } }' >main.rs
	/usr/bin/rustc main.rs
	./main
}

run_gawk() {
	shuffled 300000 | gawk '{ sum[$1 % 10] += $2 } END { for (i = 0; i < 10; i++) print sum[i] | "sort" }'
}

run_sort() { # quick
	shuffled 400000 >input
	sort --parallel=4 -n input -o sorted
}

run_xz() { # quick
	shuffled 200000 | xz -T3 --block-size=300000 >numbers.xz
	xz -dc numbers.xz | cksum
}

run_zstd() {
	shuffled 400000 | zstd -q -T3 -12 >numbers.zst
}

run_git() { # quick
	export GIT_DIR=$SCRATCH/git GIT_WORK_TREE=. GIT_AUTHOR_DATE='2020-01-01T00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00Z'
	git init -q -b main
	for i in 1 2 3 4 5; do
		shuffled $((i * 20000)) >numbers
		git add numbers
		git -c user.name=a -c user.email=a@localhost commit -qm "$i"
	done
	git gc -q --aggressive
	git log --format=%H
}

run_sqlite() {
	sqlite3 data.db 'create table t as with recursive n(i) as (values(1) union all select i + 1 from n where i < 300000)
		select i, i * 7919 % 1009 as k from n; create index by_k on t(k); select count(distinct k), sum(i) from t'
}

run_postgres() {
	local tools=(/usr/lib/postgresql/*/bin) data=$SCRATCH/data
	"${as_nobody[@]}" "${tools[0]}/initdb" -A trust -U owner --no-sync "$data" >/dev/null
	"${as_nobody[@]}" "${tools[0]}/pg_ctl" -s -w -D "$data" -l "$SCRATCH/log" -o "-h '' -k $SCRATCH" start
	psql -h "$SCRATCH" -U owner postgres -c 'create table t as select generate_series(1, 3000000) i' \
		-c 'select i % 5, count(*), sum(i) from t group by 1 order by 1' \
		-c '\t' -c '\a' -c "\\o $WORKERS" -c "select rtrim(pg_read_file('/proc/self/stat'), chr(10))" || echo failed
	"${as_nobody[@]}" "${tools[0]}/pg_ctl" -s -w -D "$data" stop
	grep -cE 'FATAL|PANIC|terminated by' "$SCRATCH/log" || true
}

run_redis() {
	local ask=(redis-cli -s "$SCRATCH/socket")
	redis-server --port 0 --unixsocket "$SCRATCH/socket" --dir "$SCRATCH" >"$SCRATCH/log" &
	wait_until "${ask[@]}" ping
	"${ask[@]}" eval 'for i = 1, 200000 do redis.call("set", i, i) end' 0
	"${ask[@]}" bgsave
	wait_until grep -q 'Background saving terminated with success' "$SCRATCH/log" || echo failed
	"${ask[@]}" dbsize
	"${ask[@]}" shutdown nosave
	wait $!
}

run_nginx() {
	local ask=(curl -sf --noproxy '*' --unix-socket "$SCRATCH/socket" --compressed http://localhost/numbers)
	shuffled 100000 >numbers
	echo "daemon off; worker_processes 3; pid $SCRATCH/pid; events {} http { access_log off; gzip on; gzip_types *;
		$(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $SCRATCH;"; done)
		server { listen unix:$SCRATCH/socket; root $PWD; } }" >nginx.conf
	/usr/sbin/nginx -e stderr -c "$PWD/nginx.conf" &
	wait_until "${ask[@]}"
	for _ in $(seq 150); do "${ask[@]}" | cksum; done
	for worker in $(pgrep -P $!); do cat "/proc/$worker/stat"; done >"$WORKERS"
	kill -QUIT $!
	wait $!
}

run_bubblewrap() {
	bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all --uid 7 sh -c 'id -u; seq 1000000 | sort | cksum'
}

run_unshare() {
	unshare --user --map-root-user --mount --net --pid --fork --mount-proc sh -c 'id -u; echo $$; seq 1000000 | sort | cksum'
}

run_setpriv() { # quick
	"${as_nobody[@]}" setpriv --no-new-privs sh -c 'id -u; seq 500000 | sort | cksum'
}

run_strace() {
	strace -f -qq -e trace=none -e signal=none sh -c 'seq 300000 | sort | cksum'
}

run_gdb() {
	c_sources
	gcc -g ./*.c -o app
	gdb -q -nx -batch -ex 'break f2' -ex run -ex 'output x' -ex kill ./app 2>/dev/null | grep -o 'f2 (x=2)'
}

run_chromium() {
	echo '<body><script>let s = 0; for (let i = 0; i < 1e8; i++) s += i % 7; document.write(s)</script>' >page.html
	chromium --headless --no-sandbox --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
		--user-data-dir="$SCRATCH" --dump-dom "file://$PWD/page.html" 2>/dev/null
}

with_allocator() {
	LD_PRELOAD="$1 ${LD_PRELOAD:-}" /usr/bin/python3 -c 'import os, threading
def work(): print(len({str(i): bytes(i % 900) for i in range(200000)}), flush=True)
thread = threading.Thread(target=work); thread.start(); thread.join()
os.wait() if os.fork() else work()'
}

run_jemalloc() {
	with_allocator libjemalloc.so.2
}

run_tcmalloc() {
	with_allocator libtcmalloc_minimal.so.4
}

run_mimalloc() {
	with_allocator libmimalloc.so.2
}

run_javac() { # quick
	java_source
	"$JAVA_HOME/bin/javac" -d classes src/Sum.java
	"$JAVA_HOME/bin/java" -cp classes Sum
}

run_ant() {
	java_source
	echo '<project default="run"><target name="run"><javac srcdir="src" includeantruntime="no"/>
		<java classname="Sum" classpath="src" fork="yes"/></target></project>' >build.xml
	# Debian's asks for a security manager, which the newest JDKs lack.
	JAVA_HOME=$(echo /usr/lib/jvm/java-17-openjdk-*) ant | grep -v '^Total time'
}

run_maven() {
	echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>b</artifactId>
		<version>1</version></project>' >pom.xml
	mvn -B -o -Dmaven.repo.local="$SCRATCH" validate | grep -vE 'Total time|Finished at'
}

"run_$1"
