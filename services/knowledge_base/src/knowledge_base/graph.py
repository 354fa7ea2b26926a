from knowledge_base.expert import expert

graph = expert.compile()
app = expert.app()
auth = expert.auth()
