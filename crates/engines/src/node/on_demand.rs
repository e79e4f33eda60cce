//! Daemons that start at the first connection to their port.

use hearth_images::Addon;
use hearth_runtime::{Start, UnitSpec};

use super::context::ClusterContext;
use crate::config::text;

/// Reports the add-on `$1` as needed, which has the server install it, and waits for its marker `$0`. The unit cannot
/// install it itself, since a cluster's view has the cache read-only.
const AWAIT_ADDON: &str = r#"if ! test -e "$0"; then
  printf '{"needs": "%s"}' "$1" > "$HEARTH_REPORT_FILE.draft" && mv "$HEARTH_REPORT_FILE.draft" "$HEARTH_REPORT_FILE" || exit
  until test -e "$0"; do sleep 0.2 || exit; done
fi
shift; exec "$@""#;

/// Has the unit start at the first connection to `port`, or to any free one for 0, once `addon` is installed.
pub(crate) fn on_first_connection(
    cluster: &ClusterContext,
    mut spec: UnitSpec,
    addon: Option<Addon>,
    port: u16,
) -> UnitSpec {
    if let Some(addon) = addon {
        let marker = text(&cluster.install.addon(addon).marker);
        spec.argv.splice(..0, ["/bin/sh", "-c", AWAIT_ADDON, &marker, addon.name()].map(str::to_owned));
    }
    UnitSpec { start: Start::OnFirstConnection { port }, ..spec }
}
