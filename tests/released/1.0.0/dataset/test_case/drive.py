from thinkingbox.common import TestContext


def test_rename(x: TestContext):
    """!
    scenario: drive
    query: Rename notes.txt to list.txt.
    reference:
    - {tool: upload_file, arguments: {path: list.txt, text_content: Buy milk., overwrite: false}}
    - {tool: delete_file, arguments: {path: notes.txt}}
    """
    files = {file["path"]: file["text_content"] for file in x.effects["cloud_drive"]["files"]}
    assert files == {"list.txt": "Buy milk."}
