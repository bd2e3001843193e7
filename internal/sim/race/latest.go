package race

// Latest returns an access that wrote the byte at addr, or else one that read it, once the dispatch has ended.
func (d *Detector) Latest(addr uint64, wrote bool) (party Party, found bool) {
	r := d.global.regions[addr/pageSize/regionPages]
	if r == nil {
		return party, false
	}
	p := r.pages[addr/pageSize%regionPages].Load()
	if p == nil {
		return party, false
	}
	columns := [][]*event{p.loads[0], p.loads[1], p.atomicLoads[0], p.atomicLoads[1]}
	if wrote {
		columns = [][]*event{p.stores, p.updates[0], p.updates[1]}
	}
	cell := addr % pageSize << p.split / pageSize
	for _, column := range columns {
		if column != nil && column[cell] != nil {
			return column[cell].party(addr), true
		}
	}
	return party, false
}

// Cells measures the memory that the detector holds.
func (d *Detector) Cells() int64 { return d.global.cells.Load() }
