"""The errors that bettifit raises on purpose."""

import re
import shlex
import sys


class InputError(ValueError):
    """A mistake in a file or a setting, which the user can mend.

    The message names the place, the cause and the fix. It is a kind of `ValueError`.

    Examples
    --------
    >>> import bettifit as bf
    >>> try:
    ...     bf.Prior.uniform(5, 1)
    ... except bf.InputError as error:
    ...     print(error)
    uniform(5.0, 1.0) is reversed. Put the lower bound first.
    """


class LabelsError(InputError):
    """This error asks the user to say which labels are necrosis and which enhance."""


class SimulationError(RuntimeError):
    """A run that its own parameters and seed doom, such as one that blows up."""


class DoubtfulFailure(SimulationError):
    """A failure that the machine may have caused, so that the same run might succeed later."""


class Stopped(SystemExit):
    """A signal has asked the process to end, and the runs that had finished are stored."""


def install_command(extra: str) -> str:
    """Return the command that installs an extra.

    It names this Python, since another's pip would look for bettifit on PyPI, where it is not.
    """
    python, install = sys.executable, f'-m pip install "bettifit[{extra}]"'
    if sys.platform != "win32":
        return f"{shlex.quote(python)} {install}"
    if re.fullmatch(r"[\w.:\\-]+", python):
        return f"{python} {install}"
    # PowerShell runs a quoted path only after &, which the Command Prompt refuses.
    literal = re.sub("['’]", r"\g<0>\g<0>", python)
    return (
        f"& '{literal}' {install}\n"
        f'That is for PowerShell. In the Command Prompt, run: "{python}" {install}'
    )
