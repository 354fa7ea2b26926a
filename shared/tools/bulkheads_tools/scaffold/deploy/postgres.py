"""The script that gives each service its role and databases."""

from bulkheads_tools.scaffold.deploy.plan import Plan, own_database, password_variable


def postgres_script(plan: Plan) -> str:
    """For psql 15 or later. It can be run again, and takes the passwords from the environment."""
    lines = ["\\set ON_ERROR_STOP on"]
    for service in plan.services:
        role = own_database(service)
        lines += [
            "",
            f"\\getenv password {password_variable(service)}",
            f"SELECT 'CREATE ROLE {role}' WHERE to_regrole('{role}') IS NULL \\gexec",
            f"ALTER ROLE {role} LOGIN PASSWORD :'password';",
            "\\unset password",
            f"GRANT {role} TO CURRENT_USER;",
        ]
        servers = [each.server_database for each in plan.deployments if each.service == service]
        for database in (role, *servers):
            lines += [
                f"SELECT 'CREATE DATABASE {database} OWNER {role}'",
                f"  WHERE '{database}' NOT IN (SELECT datname FROM pg_database) \\gexec",
                f"REVOKE ALL ON DATABASE {database} FROM PUBLIC;",
            ]
    return "\n".join(lines) + "\n"
