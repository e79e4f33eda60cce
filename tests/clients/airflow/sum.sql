SELECT concat('sum ', sum(id)) FROM range(${below});
