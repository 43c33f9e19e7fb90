name: napari-scaletemplate
display_name: Scale Template
categories: ["Annotation", "Segmentation", "Image Processing", "Measurement"]
contributions:
  commands:
    - id: napari-scaletemplate.scale_space
      title: Scale space
      python_name: napari_scaletemplate.widgets.scale_space:ScaleSpaceWidget
    - id: napari-scaletemplate.editor
      title: Template editor
      python_name: napari_scaletemplate.widgets.editor:TemplateEditorWidget
    - id: napari-scaletemplate.sampler
      title: Sampler
      python_name: napari_scaletemplate.widgets.sampler:SamplerWidget
    - id: napari-scaletemplate.study
      title: Study
      python_name: napari_scaletemplate.widgets.study:StudyWidget
  widgets:
    - command: napari-scaletemplate.scale_space
      display_name: Scale space
    - command: napari-scaletemplate.editor
      display_name: Template editor
    - command: napari-scaletemplate.sampler
      display_name: Sampler
    - command: napari-scaletemplate.study
      display_name: Study
