world_state:
  cloud_drive:
    files:
    - {path: notes.txt, text_content: Buy milk.}
tools: [{name: upload_file}, {name: delete_file}]
