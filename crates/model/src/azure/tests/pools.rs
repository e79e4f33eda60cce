use hearth_api::multicloud::azure_node_pool::State;

use super::*;

/// A valid pool of one or two nodes, with the value at `pointer` replaced.
fn pool(pointer: &str, value: Value) -> Result<(NodePool, Vec<String>)> {
    let mut pool = json!({
        "version": "1.32.3-gke.100", "subnetId": "s", "autoscaling": {"minNodeCount": 1, "maxNodeCount": 2},
        "maxPodsConstraint": {"maxPodsPerNode": 110}, "management": null,
        "config": {"sshConfig": {"authorizedKey": "k"}, "imageType": "", "tags": {}, "labels": {"disk": "fast"},
                   "taints": [{"key": "only", "value": "spark", "effect": "NO_EXECUTE"}]},
    });
    *pool.pointer_mut(pointer).unwrap() = value;
    NodePool::accept(&World::running().cluster, "a", &hearth_aip::json::from_str(&pool.to_string())?, "u", UNIX_EPOCH)
}

fn valid() -> NodePool {
    pool("/subnetId", json!("s")).unwrap().0
}

fn asking(user: &str, group: &str, node: &str, addresses: &[&str]) -> SigningRequest {
    SigningRequest {
        user: user.to_owned(),
        groups: vec![group.to_owned()],
        is_for_serving: !addresses.is_empty(),
        claim: Some(Claim { node: node.to_owned(), addresses: addresses.iter().map(ToString::to_string).collect() }),
        ..SigningRequest::default()
    }
}

#[test]
fn the_definitions_rules_are_enforced_by_name() {
    let taint = json!({"key": "k", "value": "v", "effect": "NO_SCHEDULE"});
    for (pointer, value, complaint) in [
        ("/config/sshConfig", Value::Null, "azure_node_pool.config.ssh_config is required"),
        ("/version", json!("1.33.4-gke.100"), "no newer than the control plane's"),
        ("/autoscaling/minNodeCount", json!(3), "min_node_count <= max_node_count"),
        ("/autoscaling/maxNodeCount", json!(51), "<= 50"),
        ("/maxPodsConstraint/maxPodsPerNode", json!(251), "from 1 to 250"),
        ("/config/imageType", json!("windows"), "image_type"),
        ("/config/tags", json!({"a!": ""}), "config.tags"),
        ("/config/labels", json!({"a..b/c": ""}), "labels has 'a..b/c='"),
        ("/config/labels", json!({POOL_LABEL: "b"}), "which Hearth sets"),
        ("/config/taints/0/value", json!("a/b"), "taints has 'only=a/b'"),
        ("/config/taints/0/effect", Value::Null, "taints.effect is required"),
        ("/config/taints", json!([taint, taint]), "twice"),
    ] {
        let error = pool(pointer, value).unwrap_err();
        assert!(error.message.contains(complaint), "{error}");
    }
    assert!(pool("/management", json!({"autoRepair": true})).unwrap().1[0].contains("repairs none"));
}

#[test]
fn only_a_members_own_names_are_certified() {
    let (mut pool, group) = (valid(), valid().token_group());
    let mut seen = Nodes { taken: ["theirs".to_owned()].into(), ..Nodes::default() };
    let mut verdict = |seen: &mut Nodes, request| {
        seen.requests = vec![request];
        pool.plan(Ok(seen), UNIX_EPOCH).verdicts.pop().map(|(_, verdict)| verdict.is_ok())
    };
    assert_eq!(verdict(&mut seen, asking("token", &group, "n", &[])), Some(true));
    for name in ["n", "loose"] {
        seen.nodes.insert(name.to_owned(), Node { addresses: vec!["10.0.0.1".to_owned()], ..Node::default() });
    }
    for (request, expected) in [
        (asking("token", &group, "theirs", &[]), Some(false)),
        (asking("token", &group, "loose", &[]), Some(false)),
        (asking("token", &group, "n", &["10.0.0.1"]), Some(false)),
        (asking("token", "system:bootstrappers:pool:other", "n", &[]), None),
        (asking("system:node:n", "", "n", &[]), Some(true)),
        (asking("system:node:n", "", "n", &["10.0.0.1"]), Some(true)),
        (asking("system:node:n", "", "n", &["10.0.0.1", "10.0.0.2"]), None),
        (asking("system:node:loose", "", "n", &["10.0.0.1"]), None),
        (asking("system:node:loose", "", "loose", &[]), None),
    ] {
        assert_eq!(verdict(&mut seen, request.clone()), expected, "{request:?}");
    }
}

#[test]
fn a_deletion_waits_for_the_api_server_unless_it_ignores_errors() {
    let mut pool = valid();
    pool.enter(State::Stopping, Vec::new(), UNIX_EPOCH);
    let plan = pool.plan(Err("down"), UNIX_EPOCH);
    assert!(!plan.gone && !plan.finished && pool.public.errors[0].message.contains("down"));
    pool.private.ignore_errors = true;
    assert!(pool.plan(Err("down"), UNIX_EPOCH).gone);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_pools_state_follows_its_nodes_and_it_takes_them_with_it(
        steps in prop::collection::vec((0..6u8, "[a-d]", any::<bool>()), 0..40),
    ) {
        let (mut pool, mut now) = (valid(), UNIX_EPOCH);
        let outsider = ("outsider".to_owned(), Node { fault: Some("down".to_owned()), ..Node::default() });
        let mut seen = Nodes { nodes: [outsider.clone()].into(), ..Nodes::default() };
        for (step, name, crash) in steps {
            match step {
                0 | 1 => seen.requests = vec![asking("token", &pool.token_group(), &name, &[])],
                2 if pool.private.members.contains_key(&name) => {
                    seen.nodes.insert(name, Node { kubelet_version: "v1.32.0".to_owned(), ..Node::default() });
                }
                3 => seen.nodes.get_mut(&name).into_iter().for_each(|node| node.fault = Some("down".to_owned())),
                4 => drop(seen.nodes.remove(&name)),
                _ => now += Duration::from_secs(250),
            }
            let plan = pool.plan(Ok(&seen), now);
            let own: Vec<&Node> = seen.nodes.iter().filter(|(name, _)| **name != outsider.0).map(|it| it.1).collect();
            let faults = own.iter().filter(|node| node.fault.is_some()).count();
            prop_assert_eq!(pool.public.state(), if faults == 0 { State::Running } else { State::Degraded });
            prop_assert_eq!(pool.public.errors.len(), faults + usize::from(own.is_empty()));
            prop_assert!(own.len() <= pool.private.members.len() && pool.private.members.len() <= 2);
            for (request, verdict) in plan.verdicts {
                prop_assert_eq!(verdict.is_ok(), pool.private.members.contains_key(&request.claim.unwrap().node));
            }
            if !crash {
                seen.requests.clear();
                seen.nodes.extend(plan.mark);
                for (_, node) in seen.nodes.iter().filter(|(name, _)| **name != outsider.0) {
                    prop_assert_eq!((&node.labels, &node.taints), (&pool.labels(), &pool.taints()));
                }
                let etag = pool.public.etag.clone();
                prop_assert!(pool.plan(Ok(&seen), now).mark.is_empty() && pool.public.etag == etag);
            }
        }
        pool.enter(State::Stopping, Vec::new(), now);
        let plan = pool.plan(Ok(&seen), now);
        prop_assert_eq!(plan.gone, seen.nodes.len() == 1);
        seen.nodes.retain(|name, _| !plan.remove.contains(name));
        prop_assert!(pool.plan(Ok(&seen), now).gone);
        prop_assert_eq!(seen.nodes, [outsider].into());
    }
}
