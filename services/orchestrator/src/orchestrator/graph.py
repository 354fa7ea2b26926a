"""Give the assistant its `instructions`, `model`, `middleware` and `facts` here."""

from bulkheads import Orchestrator

orchestrator = Orchestrator()
graph, app, auth = orchestrator.compile(), orchestrator.app(), orchestrator.auth()
