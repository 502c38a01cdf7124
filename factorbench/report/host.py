"""What a run calls to write a sensor's final.log, anova.csv and settings. It draws nothing."""

from factorbench.results.rule_costs import CostsFolder
from factorbench.results.store import HostFolder


def write_host(folder: HostFolder) -> str:
    """Returns the headline, whose first line starts with the sensor's name."""
    if (costed := CostsFolder(folder)).stage:
        from factorbench.report import rule_costs

        return rule_costs.write_files(costed)
    # Imported late, or every process of a run would carry pandas.
    from factorbench.report.final_log import write_files
    from factorbench.results.record import Record

    for table in folder.tables:
        if table.record.exists():
            table.mend()
    return write_files(Record.read(folder))
