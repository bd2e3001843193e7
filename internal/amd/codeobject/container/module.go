package container

import (
	"io"

	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

// readModule adds the executables of a .vmfb.
func (f *File) readModule(r *io.SectionReader) error {
	members, err := vmfb.Members(r)
	if err != nil {
		return err
	}
	if err := f.budget.addItems(len(members)); err != nil {
		return err
	}
	for _, member := range members {
		if err := f.readPart(member.Name, func() error { return f.readMember(member) }); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readMember(member vmfb.Member) error {
	head, err := input.Head(member.Data, sniffSize)
	if err != nil {
		return err
	}
	format := sniff(head)
	if format != IREEAMD1 && format != IREEHIP1 && format != CodeObject {
		if nearMiss(head) != nil || format != "" {
			f.addForeign(member.Name)
		}
		return nil
	}
	if err := member.CheckCRC(); err != nil {
		return err
	}
	if format == CodeObject {
		return f.addCodeObject(member.Data, Entry{Format: IREEModule, Name: member.Name, Group: f.newGroup()})
	}
	return f.readExecutable(member.Data, format, member.Name)
}
