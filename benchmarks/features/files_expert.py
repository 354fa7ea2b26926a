"""An expert that takes files, since none of the shop's does."""

import hashlib

from bulkheads import Call, Expert

expert = Expert("files", "Takes the customer's files.")


@expert.read(scope="files:use")
async def checksum(call: Call) -> str:
    """Give the SHA-256 of each attached file."""
    return " ".join(hashlib.sha256(each.content).hexdigest() for each in call.attachments)
