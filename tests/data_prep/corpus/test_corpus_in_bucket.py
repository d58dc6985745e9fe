"""Reading at a `gs://` path. A local folder stands in for the bucket: nothing is contacted."""

import pickle
import types

import pytest
from array_record.python import array_record_data_source
from array_record.python.array_record_module import ArrayRecordReader
from etils.epath import backend, gpath
from fsspec.implementations.local import LocalFileSystem

from data_prep.common.errors import UserError
from data_prep.corpus import Corpus, import_tfds


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """`gs://bucket` is `tmp_path`."""

    def local(path):
        assert str(path).startswith("gs://bucket")
        return str(path).replace("gs://bucket", str(tmp_path))

    class Bucket(LocalFileSystem):
        cachable = False

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(local(path) if str(path).startswith("gs:") else path)

        def glob(self, path):
            return [found.replace(str(tmp_path), "bucket") for found in super().glob(path)]

    module = types.SimpleNamespace(
        ArrayRecordReader=lambda path, **options: ArrayRecordReader(local(path), **options)
    )

    def serve():
        monkeypatch.setattr(gpath, "_is_tf_installed", lambda: False)
        monkeypatch.setattr(backend.fsspec_backend, "fs", lambda path: Bucket())
        monkeypatch.setattr(array_record_data_source, "array_record_module", module)

    return serve


def test_tfds_is_never_asked_about_its_public_bucket(build, write, pieces, monkeypatch):
    asked = []
    monkeypatch.setattr(import_tfds().core.utils.gcs_utils, "exists", asked.append)
    monkeypatch.setattr(import_tfds().core.utils.gcs_utils, "_is_gcs_disabled", False)
    assert pieces(build("text", write("a.txt", "To Oslo and Rome.")))
    assert asked == []


def test_a_corpus_is_read_from_a_bucket(build, write, pieces, bucket, tmp_path):
    names = write("names.txt", "Oslo\nRome\n")
    here = build("text", write("a.txt", "To Oslo and Rome."), "--names", names, out=tmp_path / "c")
    expected = pieces(here)
    bucket()
    there = pickle.loads(pickle.dumps(Corpus("gs://bucket/c")))
    assert str(there.path) == str(Corpus("gs://bucket/c*").path) == "gs://bucket/c"
    assert [(x.text, x.spans) for x in pieces(there)] == [(x.text, x.spans) for x in expected]
    assert there.table().pieces.tolist() == here.table().pieces.tolist() != []
    with pytest.raises(UserError, match="gs://bucket/none does not exist"):
        Corpus("gs://bucket/none")
