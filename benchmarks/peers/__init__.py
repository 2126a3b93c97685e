"""What Riskweave is compared with."""
