"""Runs a job's main file as Python would, and says what ended it if it fails.

In the output, a traceback that the program logged looks just like one that ended it. The first argument is a file to
make once the end is explained. The server knows these lines by their starts.
"""

import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

EXPLAINED, PROCESS = sys.argv.pop(1), os.getpid()


def explain(line: str) -> None:
    """Straight to the descriptor, since the program may have replaced or closed its streams."""
    if os.getpid() == PROCESS:
        try:
            os.write(2, f"Hearth: {line}\n".encode(errors="backslashreplace"))
            open(EXPLAINED, "w").close()
        except OSError:
            pass


def place(error: BaseException) -> str:
    """The last frame that is not Python's own, such as that of argparse or the built-in `exit`."""
    found, entry = "", error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        if not code.co_filename.startswith(("<frozen", os.path.dirname(os.__file__))):
            found = f"at {os.path.basename(code.co_filename)}, line {entry.tb_lineno}, in {code.co_name}"
        entry = entry.tb_next
    return found


def explain_exit(end: SystemExit) -> None:
    if isinstance(end.code, int):
        handled = f", while handling {type(end.__context__).__name__}" if end.__context__ is not None else ""
        if end.code % 256:
            explain(f"the program exited with code {end.code % 256} {place(end)}{handled}")
    elif end.code is not None:
        explain(f"job failed: {str(end.code).strip() or 'The program exited with an empty message'}\n  {place(end)}")


def report(error: BaseException) -> None:
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, error.__traceback__
    is_plain = sys.excepthook is sys.__excepthook__ and sys.stderr is sys.__stderr__
    sys.excepthook(type(error), error, error.__traceback__)
    if is_plain and not isinstance(error, getattr(builtins, "BaseExceptionGroup", ())):
        explain("the program ended with the exception above")
    else:
        explain(f"job failed: {type(error).__name__}: {error}\n  {place(error)}")


def main() -> None:
    del sys.argv[0]
    path = sys.argv[0]
    with open(path, "rb") as file:
        source = file.read()
    # A zip or compiled file, which only Python itself can run.
    if b"\0" in source:
        open(EXPLAINED, "w").close()
        os.execv(sys.executable, [sys.executable, *sys.argv])
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    program = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(program).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins, __annotations__={})
    sys.modules["__main__"] = program
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(program))
    except SystemExit as end:
        explain_exit(end)
        raise
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        # Without this function's own frame.
        failure = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
    else:
        return
    report(failure)
    sys.exit(1)


main()
