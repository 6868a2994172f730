"""The methods that HATN and ACAN are measured against."""
