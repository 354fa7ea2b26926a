"""What every service serves beside its graph: common routes, limits and workarounds."""
