"""What `rule-costs` puts in the place of the planner's rounds. The devices are taken and put back as in any run."""
