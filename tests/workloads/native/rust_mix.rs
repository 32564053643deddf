// Hashing, formatting, sorting and caught panics, on two threads.
// Truth: all CPU is beneath rust_mix::workload_root.
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

trait Job {
    fn run(&self, seed: u64) -> usize;
}

struct Words;
struct Panics;

impl Job for Words {
    #[inline(never)]
    fn run(&self, seed: u64) -> usize {
        let mut counts: HashMap<String, u64> = HashMap::new();
        for i in 0..2000 {
            *counts.entry(format!("{:x}", (seed + i) * 7919 % 1000)).or_default() += 1;
        }
        let mut words: Vec<_> = counts.into_iter().collect();
        words.sort();
        words.into_iter().collect::<BTreeMap<_, _>>().len()
    }
}

impl Job for Panics {
    #[inline(never)]
    fn run(&self, seed: u64) -> usize {
        (0..20).filter(|i| std::panic::catch_unwind(|| panic!("{} {}", seed, i)).is_err()).count()
    }
}

#[inline(never)]
fn workload_root(seconds: f64) -> usize {
    let jobs: [&dyn Job; 2] = [&Words, &Panics];
    let end = Instant::now() + Duration::from_secs_f64(seconds);
    (0..)
        .take_while(|_| Instant::now() < end)
        .map(|seed| jobs[seed as usize % 2].run(seed))
        .sum()
}

fn main() {
    let seconds = std::env::args().nth(1).map_or(1.0, |text| text.parse().expect("SECONDS"));
    std::panic::set_hook(Box::new(|_| {}));
    let other = std::thread::spawn(move || workload_root(seconds));
    assert!(workload_root(seconds) + other.join().unwrap() > 0);
    println!("ok");
}
