multimodalseg_ship(MultiModalSeg "*.py")

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT MultiModalSeg.py)
endif()
