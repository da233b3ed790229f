import json
import sys

payments = []
names = ["__reserved__init", "__reserved__geteffects", "__reserved__teardown", "pay"]

for line in sys.stdin:
    request = json.loads(line)
    params, result = request.get("params", {}), {}
    if request["method"] == "initialize":
        server = {"name": "ledger", "version": "1"}
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": server}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]}
    elif request["method"] == "tools/call":
        if params["name"] == "pay":
            payments.append(params["arguments"]["amount"])
        result = {"content": [{"type": "text", "text": json.dumps({"status": "ok", "payments": payments})}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
