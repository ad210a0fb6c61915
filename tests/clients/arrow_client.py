"""arrow_client.py file|parquet upload|download FILE BUCKET/KEY"""

import os
import sys

import pyarrow
import pyarrow.fs
import pyarrow.parquet


def upload_parquet(s3: pyarrow.fs.S3FileSystem, path: str, key: str) -> None:
    """Stores the file's bytes as one column of 64-bit integers."""
    data = pyarrow.memory_map(path).read_buffer()
    column = pyarrow.Array.from_buffers(pyarrow.int64(), data.size // 8, [None, data])
    pyarrow.parquet.write_table(pyarrow.table({"word": column}), key, filesystem=s3)


def download_parquet(s3: pyarrow.fs.S3FileSystem, path: str, key: str) -> None:
    with open(path, "wb") as file:
        for chunk in pyarrow.parquet.read_table(key, filesystem=s3)["word"].chunks:
            file.write(chunk.buffers()[1].slice(chunk.offset * 8, len(chunk) * 8))


def main(form: str, verb: str, path: str, key: str) -> None:
    s3 = pyarrow.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region=os.environ["AWS_REGION"])
    if form == "parquet":
        (upload_parquet if verb == "upload" else download_parquet)(s3, path, key)
    elif verb == "upload":
        pyarrow.fs.copy_files(path, key, destination_filesystem=s3)
    else:
        pyarrow.fs.copy_files(key, path, source_filesystem=s3)


if __name__ == "__main__":
    main(*sys.argv[1:])
