from ..support.harness import Server

MISSING = "/v1/projects/local/regions/us-central1/clusters/absent"


def test_a_refused_request_is_logged_once_at_debug_and_not_by_default(tmp_path, server):
    verbose = Server(tmp_path, "--log-level", "WARN,hearth_gateway::log=debug")
    try:
        assert [each.send("GET", MISSING)[0] for each in (server, verbose)] == [404, 404]
        assert "absent" not in server.log()
        assert verbose.log().count(f"DEBUG GET {MISSING}: Not found: Cluster") == 1
    finally:
        verbose.close()

    misspelt = server.hearth("status", "--log-level", "verbose", check=False)
    assert misspelt.returncode == 2 and "'verbose' has none of the levels" in misspelt.stderr
