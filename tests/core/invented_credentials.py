"""Synthetic credentials, made from a seed so that none is written down."""

import base64
import random
import string
import uuid

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "-_",
    "b": string.ascii_letters + string.digits + "+/",
    "l": string.ascii_lowercase + string.digits,
    "U": string.ascii_uppercase + string.digits,
    "L": string.ascii_letters,
    "h": "0123456789abcdef",
    "H": "0123456789ABCDEF",
    "B": string.ascii_uppercase + "234567",
    "d": string.digits,
    "s": string.ascii_letters + string.digits + "!#%^*@+-_",
}


class Inventor(random.Random):
    def __getitem__(self, part):
        """`a40` is forty letters and digits, `uuid` a UUID, and `e24` 24 bytes in base 64."""
        if part == "uuid":
            return str(uuid.UUID(int=self.getrandbits(128), version=4))
        if part[0] == "e":
            return base64.b64encode(self.randbytes(int(part[1:]))).decode()
        return "".join(self.choices(ALPHABETS[part[0]], k=int(part[1:])))

    def token(self, shape):
        """A token of a shape such as `key-{h32}`."""
        return shape.format_map(self)


def shows(secret, text):
    """Whether eight characters in a row of the secret's second half, or all of it, can be read."""
    tail = secret[len(secret) // 2 :] if len(secret) >= 16 else secret
    return any(tail[at : at + 8] in text for at in range(max(len(tail) - 7, 1)))
