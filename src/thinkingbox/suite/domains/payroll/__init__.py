"""The payroll desk of a food distributor, which reworks an hourly employee's last four weeks."""
