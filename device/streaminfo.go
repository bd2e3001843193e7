package device

// Device returns the device that made the stream.
func (s *Stream) Device() *Device {
	if s == nil {
		return nil
	}
	return s.submitter.device
}

// GPU returns the index, within the device, of the GPU that runs the stream's work.
func (s *Stream) GPU() int {
	if s.Device() == nil {
		return 0
	}
	return s.submitter.gpu()
}
