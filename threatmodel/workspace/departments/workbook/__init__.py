"""A department as an Excel workbook: the lead's sheets first, then those for IT."""
