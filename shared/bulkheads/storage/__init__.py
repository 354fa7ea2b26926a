"""A service's own database: sessions, migrations, and the LangGraph store that lives in it."""
