import os
import subprocess
from pathlib import Path

WORKFLOW = Path(__file__).with_name("workflow.yaml")

ORDERS = """\
order_id,placed_at,product,quantity,unit_price,status
1,2030-06-01T10:00:00Z,mug,3,0.10,paid
2,2030-06-01T12:00:00Z,kettle,1,20.00,PAID
2,2030-06-01T12:00:00Z,kettle,1,20.00,PAID
3,2030-06-01T15:00:00Z,teapot,1,99.00,cancelled
4,2030-06-01T23:30:00-02:00,mug,2,5.00,paid
"""


def run_workflow(orders: str, folder: Path) -> list[str]:
    """Runs the workflow in a state folder of its own, and returns the lines of its report."""
    source = folder / "orders.csv"
    source.write_text(orders)
    command = ["hearth", "run", str(WORKFLOW), "-p", f"ORDERS=file://{source}", "-p", f"REPORTS=file://{folder}"]
    environment = {**os.environ, "HEARTH_DATA_DIR": str(folder / "state")}
    environment.pop("HEARTH_ENDPOINT", None)
    subprocess.run(command, env=environment, check=True)
    return [line for part in sorted(folder.glob("daily_revenue/*.csv")) for line in part.read_text().splitlines()]


def test_revenue_counts_each_paid_order_once_on_its_utc_day(tmp_path: Path) -> None:
    assert run_workflow(ORDERS, tmp_path) == [
        "day,orders,revenue",
        "2030-06-01,2,20.30",  # Order 2 counts once, and order 3 was cancelled.
        "2030-06-02,1,10.00",  # Order 4 was placed after midnight in UTC.
    ]
