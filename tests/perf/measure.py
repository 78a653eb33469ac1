"""Timing and reporting for the speed benchmarks. A target is a ratio to a peer measured in the same run."""

import time


def best_of(repeats, work, clock=time.perf_counter):
    """The shortest time that `work` takes, which is the one least disturbed by other processes."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def report(what, ours, peer, unit, *, at_most=None, at_least=None):
    """Print one row of the table in docs/performance.md."""
    ratio = ours / peer
    if at_most is not None:
        target = f"at most {at_most:g}: {'holds' if ratio <= at_most else 'MISSED'}"
    elif at_least is not None:
        target = f"at least {at_least:g}: {'holds' if ratio >= at_least else 'MISSED'}"
    else:
        target = "none"
    print(f"| {what} | {ours:,.4g} {unit} | {peer:,.4g} {unit} | {ratio:.3g} | {target} |", flush=True)
