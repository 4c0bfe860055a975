"""What a registered model may be called."""

import re

from gazeload_base.errors import InputError

_NAME = re.compile(r"\w[\w .-]{0,199}")


def check_model_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"'{name}' can't name a model. Use up to 200 letters, digits, spaces, '.', '_' and '-'."
        )
