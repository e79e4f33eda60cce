//! Runs tasks side by side, each after those that it waits for.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

/// The most calls or resources that are in hand at once.
pub(crate) const PARALLEL: usize = 16;

/// `waits_for` has the positions of each task's forerunners. A task says whether it succeeded. The result is `None`
/// for one that was never started, because a forerunner did not succeed.
pub(crate) async fn run<F: Future<Output = bool>>(
    waits_for: &[Vec<usize>],
    task: impl Fn(usize) -> F,
) -> Vec<Option<bool>> {
    let mut followers = vec![Vec::new(); waits_for.len()];
    for (index, forerunners) in waits_for.iter().enumerate() {
        forerunners.iter().for_each(|&forerunner| followers[forerunner].push(index));
    }
    let mut unmet: Vec<usize> = waits_for.iter().map(Vec::len).collect();
    let mut ready: std::collections::VecDeque<usize> = (0..unmet.len()).filter(|&index| unmet[index] == 0).collect();
    let (mut outcomes, mut running) = (vec![None; unmet.len()], FuturesUnordered::new());
    loop {
        while running.len() < PARALLEL
            && let Some(index) = ready.pop_front()
        {
            let work = task(index);
            running.push(async move { (index, work.await) });
        }
        let Some((index, succeeded)) = running.next().await else { return outcomes };
        outcomes[index] = Some(succeeded);
        for &follower in followers[index].iter().filter(|_| succeeded) {
            unmet[follower] -= 1;
            ready.extend((unmet[follower] == 0).then_some(follower));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::declarative::seeded())]

        #[test]
        fn a_task_runs_once_exactly_if_its_forerunners_succeeded_before_it(
            tasks in prop::collection::vec((prop::collection::vec(0..40usize, 0..3), prop::bool::weighted(0.9)), 40),
        ) {
            let (waits_for, succeeds): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
            let order = RefCell::new(Vec::new());
            let outcomes = futures::executor::block_on(run(&waits_for, |index| {
                order.borrow_mut().push(index);
                std::future::ready(succeeds[index])
            }));
            let order = order.into_inner();
            let position = |index| order.iter().position(|other| *other == index);
            prop_assert_eq!(order.len(), outcomes.iter().flatten().count());
            for (index, forerunners) in waits_for.iter().enumerate() {
                let may_run = forerunners.iter().all(|&other| outcomes[other] == Some(true));
                prop_assert_eq!(outcomes[index], may_run.then_some(succeeds[index]));
                prop_assert!(!may_run || forerunners.iter().all(|&other| position(other) < position(index)));
            }
        }
    }
}
