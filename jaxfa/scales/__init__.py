"""From a fit to measurement: scores, reliability, higher-order factors and shorter scales."""
