import os
import uuid

import pytest
from hypothesis import settings

# Set before any AWS library loads, so that no test can reach real credentials or a metadata address.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    OMP_NUM_THREADS="1",
)
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3", "RAY_ADDRESS"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def s3_endpoint():
    """moto, or the loopback server that DAR_TEST_S3 names."""
    from moto.server import ThreadedMotoServer

    from darlib.storage import s3_client

    server = None
    if not (endpoint := os.environ.get("DAR_TEST_S3")):
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    os.environ["AWS_ENDPOINT_URL"] = endpoint
    s3_client.client.cache_clear()
    yield endpoint
    if server:
        server.stop()


@pytest.fixture
def bucket(s3_endpoint):
    """The URI of a new, empty bucket."""
    from darlib.storage import s3_client

    name = f"test-{uuid.uuid4().hex[:12]}"
    s3_client.client().create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.s3)])
def place(request, tmp_path):
    """An empty folder, on disk and then on S3."""
    return str(tmp_path / "place") if request.param == "disk" else request.getfixturevalue("bucket") + "/place"


@pytest.fixture
def minilm():
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip("MiniLM is not in the Hugging Face cache; `make test` fetches it")
    return os.path.dirname(weights)
