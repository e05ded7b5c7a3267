import schemathesis

from benchmarks.load import stow_request


@schemathesis.serializer("multipart/related")
def as_one_part(context, value):
    body, content_type = stow_request([value if isinstance(value, bytes) else str(value).encode()])
    context.case.headers["Content-Type"] = content_type
    return body
