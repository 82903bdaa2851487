"""Any other API, through a function. This one takes a PNG and answers {"cat": 0.91, "dog": 0.07}.

API_URL=https://… greedyfool attack photos --model examples/any_api.py:model --out audit \
    --classes classes.txt --batch-size 1 --concurrency 8 --rate-limit 50
"""

import io
import os

import httpx
from PIL import Image

from greedyfool import TryAgainError

client = httpx.Client(timeout=30)


def classify(pixels):
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    try:
        response = client.post(os.environ["API_URL"], content=png.getvalue())
    except httpx.TransportError as error:
        raise TryAgainError(type(error).__name__) from error
    if response.status_code == 429 or response.is_server_error:
        raise TryAgainError(f"status {response.status_code}", after=float(response.headers.get("Retry-After", 0)))
    if not response.is_success:
        raise RuntimeError(f"status {response.status_code}")  # httpx's own message would put the URL in the report
    return response.json()


def model(images):
    return [classify(pixels) for pixels in images]
