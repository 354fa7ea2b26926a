"""Writes projects, experts and the files that deploy them, and moves a project to a new build."""
