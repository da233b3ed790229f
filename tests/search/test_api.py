import json
import subprocess
import sys
import urllib.error
import urllib.request
import uuid

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from typesense.exceptions import ObjectAlreadyExists, ObjectNotFound, RequestMalformed

from tests.search.conftest import DOCUMENTS, FIELDS, another_run, connect, fill, free_port, sources


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    port = free_port()
    with another_run(port, THINKINGBOX_CACHE=str(tmp_path_factory.mktemp("cache"))):
        yield port


@pytest.fixture(scope="module")
def client(port):
    return connect(port)


@pytest.fixture(scope="module")
def hotel(client):
    return fill(client, "hotel")


def post(port, path, body, **headers):
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", body, headers)
    with pytest.raises(urllib.error.HTTPError) as caught:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    return caught.value.code, json.load(caught.value)["message"]


def test_a_collection_is_made_once_and_gone_when_deleted(client):
    documents = fill(client, "brief")
    with pytest.raises(ObjectAlreadyExists):
        client.collections.create({"name": "brief", "fields": FIELDS})
    with pytest.raises(ObjectAlreadyExists):
        documents.create({"id": "0", "source": "a", "text": "b"})
    assert documents.search({"q": "*", "query_by": "text", "per_page": 0})["found"] == 3
    assert client.collections["brief"].delete()["num_documents"] == 3
    with pytest.raises(ObjectNotFound):
        client.collections["brief"].retrieve()
    [result] = client.multi_search.perform({"searches": [{"collection": "brief", "q": "*"}]}, {})["results"]
    assert result["code"] == 404


def test_meaning_finds_what_shares_no_word_with_the_query(hotel):
    assert sources(hotel, "puppy allowed?")[0] == "pets and more.md"
    assert sources(hotel, "puppy allowed?", "text") == []


def test_keywords_move_the_distance_that_clients_sort_by(client, hotel):
    def distances(query_by):
        search = {"q": "ZXQ81", "query_by": query_by, "sort_by": "_text_match:desc,_vector_distance:asc"}
        common = {"collection": "hotel", "group_by": "source", "highlight_fields": "text"}
        [result] = client.multi_search.perform({"searches": [search]}, common)["results"]
        return {group["group_key"][0]: group["hits"][0]["vector_distance"] for group in result["grouped_hits"]}

    hybrid, plain = distances("embedding,text"), distances("embedding")
    assert list(hybrid.values()) == sorted(hybrid.values())
    assert next(iter(hybrid)) == "parking.md"
    credit = {source: 1 - 0.8 * (1 - plain[source]) - hybrid[source] for source in DOCUMENTS}
    assert {source for source in DOCUMENTS if abs(credit[source]) > 1e-4} == {"parking.md"}
    assert credit["parking.md"] > 0


@pytest.mark.parametrize("separator", ["\n", " ", "\\n"])
def test_the_end_of_a_long_document_is_found(client, separator):
    filler = separator.join(f"Ledger entry {number} is audited quarterly." for number in range(90))
    texts = {"short": filler, "long": f"{filler}{separator}{DOCUMENTS['pets and more.md']}"}
    documents = fill(client, uuid.uuid4().hex, texts)
    assert sources(documents, "puppy allowed?", "embedding")[0] == "long"
    assert sources(documents, "dog", "text") == ["long"]


def test_a_search_sees_its_own_collection_as_it_is_now(client, hotel):
    documents = fill(client, "changing", {"a": "Trains leave hourly.", "empty": ""})
    assert sources(documents, "dogs", "text") == []
    documents.upsert({"id": "0", "source": "a", "text": "Dogs ride free."})
    assert sources(documents, "dogs", "text") == ["a"]
    assert sources(documents, "dogs") == ["a", "empty"]
    assert sources(fill(client, "nothing", {}), "dogs") == []


def test_quoted_phrases_must_match_whole(hotel):
    assert sources(hotel, '"late payment"', "text") == ["billing.md"]
    assert sources(hotel, '"payment late"', "text") == []


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("source:=pets and more.md || source:=billing.md", {"pets and more.md", "billing.md"}),
        ("source:=[parking.md, `billing.md`]", {"parking.md", "billing.md"}),
        ("source:=billing.md && id:=0", set()),
    ],
)
def test_filters_keep_exact_matches(hotel, expression, expected):
    assert set(sources(hotel, "room", filter_by=expression)) == expected


def test_groups_and_pages_are_cut_as_asked(client):
    documents = fill(client, "groups", {})
    for source in "aaaab":
        documents.create({"source": source, "text": "same"})
    result = documents.search({"q": "*", "group_by": "source", "per_page": 1, "page": 2, "exclude_fields": "text,id"})
    [group] = result["grouped_hits"]
    assert (result["found"], result["found_docs"], group["group_key"], group["found"]) == (2, 5, ["a"], 4)
    assert [hit["document"] for hit in group["hits"]] == [{"source": "a"}] * 3


@given(st.text())
@example('dogs" OR text:* NEAR(a b) NOT -x ^y {z}; DROP TABLE documents')
@example('\x00 \ud800 "" "_" "\u19b0"')
@example("word " * 50_000)
def test_any_query_is_only_text(client, hotel, q):
    search = {"collection": "hotel", "q": q, "query_by": "embedding,text"}
    assert client.multi_search.perform({"searches": [search]}, {})["results"][0]["found"] == 3


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("facet_by", "source", "facet_by"),
        ("vector_query", "embedding:([], alpha: 0.8)", "vector_query"),
        ("sort_by", "source:asc", "source:asc"),
        ("filter_by", "source:!=a", "source:!=a"),
        ("filter_by", "source:=a || source:=b && id:=1", "filter"),
        ("filter_by", "source:=a ||", "filter"),
        ("query_by", "title", "title"),
        ("group_by", "text", "facet"),
        ("per_page", -1, "per_page"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, hotel, name, value, named):
    search = {"collection": "hotel", "q": "dog", "query_by": "text", name: value}
    with pytest.raises(RequestMalformed, match=named):
        client.multi_search.perform({"searches": [search]}, {})


def test_bad_schemas_documents_and_routes_are_refused(client, hotel):
    with pytest.raises(RequestMalformed, match="geopoint"):
        client.collections.create({"name": "map", "fields": [{"name": "at", "type": "geopoint"}]})
    with pytest.raises(RequestMalformed, match="`text`"):
        hotel.create({"source": "a", "text": 7})
    with pytest.raises(ObjectNotFound, match="does not support GET /keys"):
        client.keys.retrieve()


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"{}", {"Origin": "https://example.com"}, 403, "web pages"),
        (b"{}", {"Origin": "null"}, 403, "web pages"),
        (b"{}", {"Content-Length": str(200 << 20)}, 413, "8 MB"),
        (b"{", {}, 400, "not JSON"),
        (b"[]", {}, 400, "not a JSON object"),
        pytest.param(b"[" * 100_000, {}, 400, "nested", id="deep"),
    ],
)
def test_guards(port, body, headers, status, words):
    code, message = post(port, "/collections", body, **headers)
    assert code == status
    assert words in message


def test_the_benchmarks_own_client_works(benchmark_data, port):
    package = benchmark_data / "servers" / "tb_business_ops_servers_202606" / "tb_business_ops_servers_202606"
    script = f"""
import runpy
index = runpy.run_path({str(package / "utils" / "typesense_helpers.py")!r})["TypesenseIndex"](
    "theirs", port={port}, read_only=False, delete_on_exit=True)
for name, text in {DOCUMENTS!r}.items():
    index.add_source({{"name": name, "snippets": [text]}})
print(index.get_document_count(), index.universal_search_with_full_text("puppy allowed?")[0]["source"])
index.teardown()
"""
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert done.stdout == "3 pets and more.md\n", done.stderr
