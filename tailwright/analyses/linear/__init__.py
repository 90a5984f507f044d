"""What redress and the corrections for dilution share: rows, moments and a posterior for any statistic."""
