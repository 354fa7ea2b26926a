-- Generated from deploy/experts/ by `bulkheads deploy-files`. Override it; do not edit it.
\set ON_ERROR_STOP on

\getenv password PASSWORD_OF_ORCHESTRATOR
SELECT 'CREATE ROLE bulkheads_orchestrator' WHERE to_regrole('bulkheads_orchestrator') IS NULL \gexec
ALTER ROLE bulkheads_orchestrator LOGIN PASSWORD :'password';
\unset password
GRANT bulkheads_orchestrator TO CURRENT_USER;
SELECT 'CREATE DATABASE bulkheads_orchestrator OWNER bulkheads_orchestrator'
  WHERE 'bulkheads_orchestrator' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE bulkheads_orchestrator FROM PUBLIC;
SELECT 'CREATE DATABASE langgraph_orchestrator OWNER bulkheads_orchestrator'
  WHERE 'langgraph_orchestrator' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE langgraph_orchestrator FROM PUBLIC;

\getenv password PASSWORD_OF_KNOWLEDGE_BASE
SELECT 'CREATE ROLE bulkheads_knowledge_base' WHERE to_regrole('bulkheads_knowledge_base') IS NULL \gexec
ALTER ROLE bulkheads_knowledge_base LOGIN PASSWORD :'password';
\unset password
GRANT bulkheads_knowledge_base TO CURRENT_USER;
SELECT 'CREATE DATABASE bulkheads_knowledge_base OWNER bulkheads_knowledge_base'
  WHERE 'bulkheads_knowledge_base' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE bulkheads_knowledge_base FROM PUBLIC;
SELECT 'CREATE DATABASE langgraph_knowledge_base OWNER bulkheads_knowledge_base'
  WHERE 'langgraph_knowledge_base' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE langgraph_knowledge_base FROM PUBLIC;
SELECT 'CREATE DATABASE candidate_knowledge_base OWNER bulkheads_knowledge_base'
  WHERE 'candidate_knowledge_base' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE candidate_knowledge_base FROM PUBLIC;

\getenv password PASSWORD_OF_ORDERS
SELECT 'CREATE ROLE bulkheads_orders' WHERE to_regrole('bulkheads_orders') IS NULL \gexec
ALTER ROLE bulkheads_orders LOGIN PASSWORD :'password';
\unset password
GRANT bulkheads_orders TO CURRENT_USER;
SELECT 'CREATE DATABASE bulkheads_orders OWNER bulkheads_orders'
  WHERE 'bulkheads_orders' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE bulkheads_orders FROM PUBLIC;
SELECT 'CREATE DATABASE langgraph_orders OWNER bulkheads_orders'
  WHERE 'langgraph_orders' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE langgraph_orders FROM PUBLIC;
SELECT 'CREATE DATABASE candidate_orders OWNER bulkheads_orders'
  WHERE 'candidate_orders' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE candidate_orders FROM PUBLIC;

\getenv password PASSWORD_OF_REPORTS
SELECT 'CREATE ROLE bulkheads_reports' WHERE to_regrole('bulkheads_reports') IS NULL \gexec
ALTER ROLE bulkheads_reports LOGIN PASSWORD :'password';
\unset password
GRANT bulkheads_reports TO CURRENT_USER;
SELECT 'CREATE DATABASE bulkheads_reports OWNER bulkheads_reports'
  WHERE 'bulkheads_reports' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE bulkheads_reports FROM PUBLIC;
SELECT 'CREATE DATABASE langgraph_reports OWNER bulkheads_reports'
  WHERE 'langgraph_reports' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE langgraph_reports FROM PUBLIC;
SELECT 'CREATE DATABASE candidate_reports OWNER bulkheads_reports'
  WHERE 'candidate_reports' NOT IN (SELECT datname FROM pg_database) \gexec
REVOKE ALL ON DATABASE candidate_reports FROM PUBLIC;
